#include <algorithm>

#include "exe_graph/runtime/tiling_context.h"

namespace gert {
namespace {

using Tensors = std::vector<std::optional<Tensor>>;

// Above what any operator in CANN needs; only the part in use is kept.
constexpr size_t kTilingDataCapacity = 64 << 10;

size_t CountPresent(const Tensors& tensors) {
  return std::count_if(tensors.begin(), tensors.end(),
                       [](const auto& tensor) { return tensor.has_value(); });
}

const Tensor* NthPresent(const Tensors& tensors, size_t index) {
  for (const auto& tensor : tensors) {
    if (tensor && index-- == 0) return &*tensor;
  }
  return nullptr;
}

// Padded, because tiling code often reads an attribute through a pointer to a wider type.
std::shared_ptr<void> PaddedCopy(const void* value, size_t bytes) {
  auto words = std::make_shared<std::vector<uint64_t>>(bytes / sizeof(uint64_t) + 1);
  if (bytes != 0) std::memcpy(words->data(), value, bytes);
  return {words, words->data()};
}

}  // namespace

size_t Tensor::GetSize() const { return GetShapeSize() * ge::GetSizeByDataType(GetDataType()); }

void RuntimeAttrs::AppendValue(const void* value, size_t bytes) {
  values_.push_back(PaddedCopy(value, bytes));
}

void RuntimeAttrs::AppendList(const void* elements, size_t count, size_t element_bytes) {
  const std::shared_ptr<void> copy = PaddedCopy(elements, count * element_bytes);
  const auto list = std::make_shared<std::pair<ContinuousVector, std::shared_ptr<void>>>(
      ContinuousVector(copy.get(), count), copy);
  values_.emplace_back(list, &list->first);
}

size_t ComputeNodeInfo::GetInputsNum() const { return CountPresent(call_.inputs); }

size_t ComputeNodeInfo::GetOutputsNum() const { return CountPresent(call_.outputs); }

const Tensor* ExtendedKernelContext::GetInputTensor(size_t index) const {
  return NthPresent(call_.inputs, index);
}

const Tensor* ExtendedKernelContext::GetOptionalInputTensor(size_t ir_index) const {
  const bool present = ir_index < call_.inputs.size() && call_.inputs[ir_index];
  return present ? &*call_.inputs[ir_index] : nullptr;
}

const Tensor* ExtendedKernelContext::Output(size_t index) const {
  return NthPresent(call_.outputs, index);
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
