#include "host/planned_launch.h"

#include "comm_ops/call.h"
#include "comm_ops/device.h"
#include "util/math_util.h"

namespace comm_ops::host {
namespace {

constexpr uint64_t kSystemWorkspaceBytes = 16 << 20;

uint64_t Aligned(uint64_t bytes) { return Ops::Base::CeilAlign<uint64_t>(bytes, 512); }

bool NeedsCopy(const ops::OpParamDef& parameter, const std::optional<Tensor>& tensor) {
  return tensor && parameter.layout == ops::OpParamDef::Layout::kMadeContiguous &&
         !tensor->is_contiguous();
}

char* CopyDensely(const Tensor& tensor, size_t axis, const char* from, char* to) {
  const int64_t element = aclDataTypeSize(tensor.dtype);
  const int64_t step = tensor.strides[axis] * element, length = tensor.shape[axis];
  const bool is_last = axis + 1 == tensor.shape.size();
  for (int64_t i = 0; i < length; ++i, from += step) {
    to = is_last ? static_cast<char*>(std::memcpy(to, from, element)) + element
                 : CopyDensely(tensor, axis + 1, from, to);
  }
  return to;
}

// From the view's first element to the end of its last.
uint64_t Extent(const Tensor& tensor) {
  if (tensor.elements() == 0) return 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return (last + 1) * aclDataTypeSize(tensor.dtype);
}

}  // namespace

uint64_t PlannedLaunch::WorkspaceBytes() const {
  if (launch.entry == nullptr) return 0;
  uint64_t bytes = Aligned(kernel_workspace_bytes);
  for (size_t i = 0; i < prototype.input_count; ++i) {
    const auto& tensor = arguments.tensors[i];
    if (NeedsCopy(prototype.tensors[i], tensor)) bytes += Aligned(tensor->bytes());
  }
  return bytes;
}

void PlannedLaunch::Run(void* workspace) {
  for (const auto& communicator : communicators) {
    // On a card, ranks that disagree about the call hang or compute garbage.
    Call call(*communicator, arguments.signature);
    call.barrier();
    call.finish();
  }
  if (launch.entry == nullptr) return;

  sim::Launch ready = launch;
  char* const base = static_cast<char*>(workspace);
  char* staging = base + Aligned(kernel_workspace_bytes);
  for (size_t i = 0; i < prototype.tensors.size(); ++i) {
    const ops::OpParamDef& parameter = prototype.tensors[i];
    const auto& tensor = arguments.tensors[i];
    const bool is_input = i < prototype.input_count;
    sim::GlobalBuffer buffer{parameter.name, tensor ? tensor->data() : nullptr,
                             tensor ? Extent(*tensor) : 0,
                             is_input ? sim::Role::kInput : sim::Role::kOutput};
    if (is_input && NeedsCopy(parameter, tensor)) {
      CopyDensely(*tensor, 0, static_cast<const char*>(tensor->data()), staging);
      buffer.data = staging;
      buffer.bytes = tensor->bytes();
      staging += Aligned(buffer.bytes);
    }
    if (!is_input && buffer.bytes != 0) {
      if (parameter.zeroed_before_launch) {
        std::memset(buffer.data, 0, buffer.bytes);
        buffer.role = sim::Role::kInOut;
      }
      for (size_t input = 0; input < prototype.input_count; ++input) {
        sim::GlobalBuffer& other = ready.arguments[input];
        if (other.data == buffer.data) other.role = buffer.role = sim::Role::kInOut;
      }
    }
    ready.arguments.push_back(buffer);
  }

  // CANN hands the kernel the address after the system's part, whether tiling asked for it or not.
  ready.system_workspace = base;
  ready.system_workspace_bytes = std::min(kernel_workspace_bytes, kSystemWorkspaceBytes);
  ready.arguments.push_back({"workspace", base == nullptr ? nullptr : base + kSystemWorkspaceBytes,
                             kernel_workspace_bytes - ready.system_workspace_bytes,
                             sim::Role::kWorkspace});
  ready.arguments.push_back({"tiling", tiling_data.data(), tiling_data.size(), sim::Role::kInput});
  ready.device = current_device();

  const sim::LaunchOutcome outcome = sim::run_kernel(ready);
  if (outcome.error != 0) throw Error(outcome.error, outcome.message);
}

}  // namespace comm_ops::host
