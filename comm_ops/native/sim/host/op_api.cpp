// What hand-written op_api code calls besides the generated entry.
#include <utility>

#include "comm_ops/executor.h"
#include "comm_ops/profile.h"
#include "op_common/op_host/infershape_broadcast_util.h"
#include "opdev/format_utils.h"
#include "opdev/op_executor.h"
#include "opdev/platform.h"
#include "opdev/shape_utils.h"

namespace op {

UniqueExecutor::UniqueExecutor(const char* function)
    : executor_(comm_ops::make_executor(function, 0, [](void*) {})) {}

UniqueExecutor::~UniqueExecutor() {
  if (executor_ != nullptr) aclDestroyAclOpExecutor(executor_);
}

void UniqueExecutor::ReleaseTo(aclOpExecutor** executor) {
  *executor = std::exchange(executor_, nullptr);
}

comm_ops::Dims DimsOf(const int64_t* values, size_t count) {
  comm_ops::Dims dims;
  if (count > dims.kCapacity) {
    throw comm_ops::Error(ACLNN_ERR_PARAM_INVALID,
                          "a tensor cannot have " + std::to_string(count) + " axes");
  }
  dims.count = count;
  std::copy_n(values, count, dims.values);
  return dims;
}

void ToContiguousStrides(const Shape& shape, Strides& strides) {
  strides.assign(shape.GetDimNum(), 1);
  for (size_t axis = strides.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
}

void ToShape(const int64_t* sizes, uint64_t count, Shape& shape) {
  shape.SetScalar();
  for (uint64_t axis = 0; axis < count; ++axis) shape.AppendDim(sizes[axis]);
}

bool BroadcastInferShape(const Shape& first, const Shape& second, Shape& result) {
  return Ops::Base::BroadcastShape(&first, &second, &result);
}

bool IsPrivateFormat(Format format) {
  using namespace ge;
  static const std::set<Format> kPlain = {FORMAT_ND,    FORMAT_NC,    FORMAT_CN,    FORMAT_NCL,
                                          FORMAT_NCHW,  FORMAT_NHWC,  FORMAT_HWCN,  FORMAT_CHWN,
                                          FORMAT_NCDHW, FORMAT_NDHWC, FORMAT_DHWCN, FORMAT_DHWNC};
  return kPlain.count(format) == 0 && ToAclFormat(format) != ACL_FORMAT_UNDEFINED;
}

ge::AscendString ToString(const Strides& strides) {
  Shape steps;
  ToShape(strides, steps);
  return ToString(steps);
}

ge::AscendString ToString(const std::initializer_list<DataType>& types) {
  std::string text;
  for (DataType type : types) text += (text.empty() ? "" : ", ") + Ops::Base::ToString(type);
  return ("[" + text + "]").c_str();
}

ge::AscendString ToString(SocVersion version) {
  if (version == SocVersion::ASCEND910B) return "Ascend910B";
  if (version == SocVersion::ASCEND910_93) return "Ascend910_93";
  if (version == SocVersion::ASCEND950) return "Ascend950";
  return ("SoC number " + std::to_string(static_cast<int>(version))).c_str();
}

}  // namespace op

// An aclTensor has no room for it. Handles are reused, so there are few of these.
op::Tensor* aclTensor::GetTensor() const {
  thread_local std::map<const aclTensor*, op::Tensor> described;
  op::Tensor& tensor = described[this];
  tensor = op::Tensor("an aclTensor", GetStorageShape(), GetDataType(), GetStorageFormat());
  tensor.PlaceOnDevice(storage);
  return &tensor;
}

void aclTensor::SetViewShape(const op::Shape& view) {
  shape = op::DimsOf(&view[0], view.GetDimNum());
  op::Strides steps;
  op::ToContiguousStrides(view, steps);
  SetViewStrides(steps);
}

aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                                aclrtStream stream) {
  return comm_ops::launch(workspace, workspace_bytes, executor, stream);
}

// Operators declare these themselves.
extern "C" {

// One simulated server stands for all kinds.
COMM_OPS_API void NnopbaseSetHcclServerType(void* /*executor*/, uint32_t /*type*/) {}

// They time a call for CANN's profiler. Ours times both stages in the generated entry.
COMM_OPS_API uint64_t NnopbaseMsprofSysTime() { return comm_ops::profile_clock(); }
COMM_OPS_API void NnopbaseReportApiInfo(uint64_t /*begin*/, void* /*id*/) {}

// CANN's library of built-in operators exports this: whether a view is a dense tensor with its last
// two axes swapped.
COMM_OPS_API bool IsTransposeLastTwoDims(const aclTensor* tensor) {
  op::Shape stored = tensor->GetViewShape();
  const size_t axes = stored.GetDimNum();
  if (axes < 2 || axes > 6 || (stored[axes - 2] == 1 && stored[axes - 1] == 1)) return false;
  std::swap(stored[axes - 2], stored[axes - 1]);
  op::Strides steps;
  op::ToContiguousStrides(stored, steps);
  std::swap(steps[axes - 2], steps[axes - 1]);
  const auto& actual = tensor->GetViewStrides();
  return std::equal(steps.begin(), steps.end(), actual.begin());
}
}
