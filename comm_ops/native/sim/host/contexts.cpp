#include "comm_ops/error.h"
#include "exe_graph/runtime/tiling_context.h"

namespace gert {
namespace {

using comm_ops::host::TensorsByParameter;

// Above what any operator in CANN needs; only the part in use is kept.
constexpr size_t kTilingDataCapacity = 64 << 10;

size_t CountPlaces(const TensorsByParameter& parameters) {
  size_t count = 0;
  for (const auto& tensors : parameters) count += tensors.Places();
  return count;
}

const Tensor* AtPlace(const TensorsByParameter& parameters, size_t index) {
  for (const auto& tensors : parameters) {
    if (index < tensors.size()) return &tensors[index];
    if (index < tensors.Places()) return nullptr;
    index -= tensors.Places();
  }
  return nullptr;
}

std::vector<AnchorInstanceInfo> Anchors(const TensorsByParameter& parameters) {
  std::vector<AnchorInstanceInfo> anchors;
  size_t start = 0;
  for (const auto& tensors : parameters) {
    anchors.emplace_back(start, tensors.size());
    start += tensors.Places();
  }
  return anchors;
}

// Padded, because tiling code often reads an attribute through a pointer to a wider type.
std::shared_ptr<void> PaddedCopy(const void* value, size_t bytes) {
  auto words = std::make_shared<std::vector<uint64_t>>(bytes / sizeof(uint64_t) + 1);
  if (bytes != 0) std::memcpy(words->data(), value, bytes);
  return {words, words->data()};
}

}  // namespace

size_t Tensor::GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }

void* Tensor::GetAddr() const {
  if (data_ != nullptr || placement_ == kOnHost || GetShapeSize() == 0) return data_;
  throw comm_ops::Error(ACLNN_ERR_INNER_TILING_ERROR,
                        "tiling reads the values of " + name_ +
                            ", which are on the device. Give that input "
                            "ValueDepend in the OpDef, or name it in TilingInputsDataDependency");
}

void RuntimeAttrs::AppendValue(const void* value, size_t bytes) {
  values_.push_back(PaddedCopy(value, bytes));
}

void RuntimeAttrs::AppendList(const void* elements, size_t count, size_t element_bytes) {
  const std::shared_ptr<void> copy = PaddedCopy(elements, count * element_bytes);
  const auto list = std::make_shared<std::pair<ContinuousVector, std::shared_ptr<void>>>(
      ContinuousVector(copy.get(), count), copy);
  values_.emplace_back(list, &list->first);
}

ComputeNodeInfo::ComputeNodeInfo(const comm_ops::host::CallDescription& call)
    : call_(call), inputs_(Anchors(call.inputs)), outputs_(Anchors(call.outputs)) {}

size_t ComputeNodeInfo::GetInputsNum() const { return CountPlaces(call_.inputs); }

size_t ComputeNodeInfo::GetOutputsNum() const { return CountPlaces(call_.outputs); }

const CompileTimeTensorDesc* ComputeNodeInfo::GetInputTdInfo(size_t index) const {
  return AtPlace(call_.inputs, index);
}

const CompileTimeTensorDesc* ComputeNodeInfo::GetOutputTdInfo(size_t index) const {
  return AtPlace(call_.outputs, index);
}

const Tensor* ExtendedKernelContext::GetInputTensor(size_t index) const {
  return AtPlace(call_.inputs, index);
}

const Tensor* ExtendedKernelContext::GetDynamicInputTensor(size_t ir_index, size_t in_list) const {
  const bool present = ir_index < call_.inputs.size() && in_list < call_.inputs[ir_index].size();
  return present ? &call_.inputs[ir_index][in_list] : nullptr;
}

const Tensor* ExtendedKernelContext::Output(size_t index) const {
  return AtPlace(call_.outputs, index);
}

TilingContext::TilingContext(const comm_ops::host::CallDescription& call,
                             fe::PlatFormInfos* platform, const void* compile_info)
    : ExtendedKernelContext(call),
      platform_(platform),
      compile_info_(compile_info),
      data_(kTilingDataCapacity) {}

size_t* TilingContext::GetWorkspaceSizes(size_t count) {
  if (count > kMaxWorkspaces) return nullptr;
  workspace_count_ = count;
  return workspaces_;
}

}  // namespace gert
