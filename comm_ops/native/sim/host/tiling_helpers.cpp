// The parts of Ops::Base that need not be compiled with every tiling function.
#include "op_common/op_host/infershape_broadcast_util.h"
#include "op_common/op_host/tiling_base_class.h"
#include "op_common/op_host/util/const_util.h"
#include "op_common/op_host/util/math_util.h"

namespace comm_ops::host {

std::optional<std::vector<int64_t>> IntegersOf(const gert::Tensor* tensor) {
  if (tensor == nullptr || (tensor->GetAddr() == nullptr && tensor->GetShapeSize() != 0)) {
    Log(LogLevel::kError, nullptr, 0, "an input whose values tiling needs has none");
    return {};
  }
  const auto widened = [&](const auto* first) {
    return std::vector<int64_t>(first, first + tensor->GetShapeSize());
  };
  const ge::DataType type = tensor->GetDataType();
  if (type == ge::DT_INT32) return widened(tensor->GetData<int32_t>());
  if (type == ge::DT_UINT32) return widened(tensor->GetData<uint32_t>());
  if (type == ge::DT_INT64 || type == ge::DT_UINT64) return widened(tensor->GetData<int64_t>());
  Log(LogLevel::kError, nullptr, 0, "tiling needs integers of 32 or 64 bits, not %s",
      Ops::Base::ToString(type).c_str());
  return {};
}

}  // namespace comm_ops::host

namespace Ops::Base {

bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result) {
  if (first->GetDimNum() < second->GetDimNum()) std::swap(first, second);
  gert::Shape joint = *first;
  const size_t extra = first->GetDimNum() - second->GetDimNum();
  for (size_t axis = 0; axis < second->GetDimNum(); ++axis) {
    int64_t& size = joint[extra + axis];
    const int64_t other = second->GetDim(axis);
    if (size != other && size != 1 && other != 1) return false;
    if (size == 1) size = other;
  }
  *result = joint;
  return true;
}

bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
  gert::Shape joint;
  for (const gert::Shape* shape : shapes) {
    if (shape == nullptr || !BroadcastShape(&joint, shape, &joint)) return false;
  }
  *result = joint;
  return !shapes.empty();
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t input_count) {
  std::vector<const gert::Shape*> shapes;
  for (size_t i = 0; i < input_count; ++i) shapes.push_back(context->GetInputShape(i));
  gert::Shape* const output = context->GetOutputShape(0);
  return output != nullptr && BroadcastShape(shapes, output) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

ge::graphStatus TilingBaseClass::DoTiling() {
  if (context_ == nullptr) return ge::GRAPH_FAILED;
  ge::graphStatus status = ge::GRAPH_SUCCESS;
  const auto fails = [&](ge::graphStatus step) { return (status = step) != ge::GRAPH_SUCCESS; };
  if (fails(GetShapeAttrsInfo()) || fails(GetPlatformInfo())) return status;
  if (!IsCapable()) return ge::GRAPH_PARAM_INVALID;
  if (fails(DoOpTiling()) || fails(DoLibApiTiling()) || fails(GetWorkspaceSize()) ||
      fails(PostTiling())) {
    return status;
  }
  context_->SetTilingKey(GetTilingKey());
  DumpTilingInfo();
  return ge::GRAPH_SUCCESS;
}

int64_t TilingBaseClass::DefaultTilingInfoDump() {
  COMM_OPS_LOG(kDebug, "tiling key %" PRIu64 ", data %s", context_->GetTilingKey(),
               GetTilingDataDebugStr().c_str());
  return 0;
}

uint32_t TilingBaseClass::CalcTschBlockDim(uint32_t slices, uint32_t cube_cores,
                                           uint32_t vector_cores) {
  return cube_cores == 0 ? slices : CeilDiv(slices, vector_cores / cube_cores);
}

std::string TilingBaseClass::GetTensorDebugStr(const gert::StorageShape* shape,
                                               const gert::CompileTimeTensorDesc* tensor) const {
  if (shape == nullptr || tensor == nullptr) return "absent ";
  return ToString(tensor->GetDataType()) + " " + ToString(shape->GetStorageShape()) + " " +
         ToString(tensor->GetStorageFormat()) + " ";
}

std::string TilingBaseClass::GetTilingContextDebugStr() const {
  std::string text = "inputs: ";
  for (size_t i = 0; i < context_->GetComputeNodeInputNum(); ++i) {
    text += GetTensorDebugStr(context_->GetInputShape(i), context_->GetInputDesc(i));
  }
  text += "outputs: ";
  for (size_t i = 0; i < context_->GetComputeNodeOutputNum(); ++i) {
    text += GetTensorDebugStr(context_->GetOutputShape(i), context_->GetOutputDesc(i));
  }
  return text;
}

std::string TilingBaseClass::GetTilingDataDebugStr() const {
  const gert::TilingData& data = *context_->GetRawTilingData();
  const auto* words = static_cast<const int32_t*>(data.GetData());
  std::string text;
  for (size_t i = 0; i < data.GetDataSize() / sizeof(int32_t); ++i)
    text += std::to_string(words[i]) + " ";
  return text;
}

}  // namespace Ops::Base
