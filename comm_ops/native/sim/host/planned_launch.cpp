#include "host/planned_launch.h"

#include "comm_ops/device.h"
#include "host/host_values.h"
#include "host/one_communicator.h"
#include "host/output_effects.h"
#include "host/tensor_memory.h"
#include "util/math_util.h"

namespace comm_ops::host {
namespace {

constexpr uint64_t kSystemWorkspaceBytes = 16 << 20;

// For each of Prototype::tensors, the memory of its tensors as the kernel sees it.
using Buffers = std::vector<std::vector<sim::GlobalBuffer>>;

uint64_t Aligned(uint64_t bytes) { return Ops::Base::CeilAlign<uint64_t>(bytes, 512); }

bool NeedsCopy(const ops::OpParamDef& input, const Tensor& tensor) {
  return input.layout == ops::OpParamDef::Layout::kMadeContiguous && !tensor.is_contiguous();
}

void AddInputs(const PlannedLaunch& plan, char* staging, Buffers& buffers) {
  for (size_t i = 0; i < plan.prototype.input_count; ++i) {
    const ops::OpParamDef& parameter = plan.prototype.tensors[i];
    for (const Tensor& tensor : plan.arguments.tensors[i]) {
      sim::GlobalBuffer buffer{TensorName(parameter, buffers[i].size()), tensor.data(),
                               Extent(tensor), sim::Role::kInput};
      if (NeedsCopy(parameter, tensor)) {
        GatherView(tensor, staging);
        buffer.data = staging;
        buffer.bytes = tensor.bytes();
        staging += Aligned(buffer.bytes);
      }
      buffers[i].push_back(buffer);
    }
  }
}

void AddOutputs(const PlannedLaunch& plan, Buffers& buffers) {
  const Prototype& prototype = plan.prototype;
  for (size_t i = prototype.input_count; i < prototype.tensors.size(); ++i) {
    const ops::OpParamDef& parameter = prototype.tensors[i];
    for (const Tensor& tensor : plan.arguments.tensors[i]) {
      const size_t in_list = buffers[i].size(), input = prototype.InputOf(i);
      sim::GlobalBuffer buffer{TensorName(parameter, in_list), tensor.data(), Extent(tensor),
                               sim::Role::kOutput};
      if (input != i) buffer = buffers[input][in_list];
      buffer.padding = PaddingAfter(tensor);
      for (const char* name : plan.filled_outputs) {
        if (parameter.name == name) buffer.role = sim::Role::kInOut;
      }
      const auto initial = InitialValue(parameter, plan.arguments.combination, plan.need_atomic);
      if (initial && buffer.bytes != 0) {
        FillWith(*initial, buffer.data, buffer.bytes);
        buffer.role = sim::Role::kInOut;
      }
      // Any output may share the memory of an input, not only one that the OpDef has in place.
      for (size_t other = 0; other < prototype.input_count && buffer.bytes != 0; ++other) {
        for (sim::GlobalBuffer& read : buffers[other]) {
          if (read.data != buffer.data) continue;
          read.role = buffer.role = sim::Role::kInOut;
          if (read.bytes == buffer.bytes) read.padding = buffer.padding;
        }
      }
      buffers[i].push_back(buffer);
    }
  }
}

// A caller may pack its tensors closely.
void DenyPaddingThatOthersUse(Buffers& buffers) {
  std::vector<sim::GlobalBuffer*> all;
  for (auto& list : buffers) {
    for (sim::GlobalBuffer& buffer : list) all.push_back(&buffer);
  }
  for (sim::GlobalBuffer* padded : all) {
    const char* const end = static_cast<char*>(padded->data) + padded->bytes;
    for (size_t i = 0; i < all.size() && padded->padding != 0; ++i) {
      const char* const begin = static_cast<char*>(all[i]->data);
      if (begin < end + padded->padding && end < begin + all[i]->bytes) padded->padding = 0;
    }
  }
}

// A view that the kernel changed in its contiguous copy gets the result.
void WriteBackViews(const PlannedLaunch& plan, const Buffers& buffers) {
  for (size_t i = plan.prototype.input_count; i < buffers.size(); ++i) {
    for (size_t j = 0; j < buffers[i].size(); ++j) {
      const Tensor& tensor = plan.arguments.tensors[i][j];
      if (buffers[i][j].data != tensor.data()) ScatterView(tensor, buffers[i][j].data);
    }
  }
}

}  // namespace

uint64_t PlannedLaunch::WorkspaceBytes() const {
  if (launch.entry == nullptr) return 0;
  uint64_t bytes = Aligned(kernel_workspace_bytes);
  for (size_t i = 0; i < prototype.input_count; ++i) {
    for (const Tensor& tensor : arguments.tensors[i]) {
      if (NeedsCopy(prototype.tensors[i], tensor)) bytes += Aligned(tensor.bytes());
    }
  }
  return bytes;
}

void PlannedLaunch::Run(void* workspace) {
  // On a card, ranks that disagree about the call hang or compute garbage.
  const char* const work = launch.entry ? "a kernel to run" : "none, as all its outputs are empty";
  groups.RequireAgreement(Signature(arguments.signature).text("work", work));
  if (launch.entry == nullptr) return;
  if (!arguments.without_memory.empty()) {
    throw Error(ACLNN_ERR_PARAM_NULLPTR, arguments.without_memory + " has no memory");
  }

  char* const base = static_cast<char*>(workspace);
  Buffers buffers(prototype.tensors.size());
  AddInputs(*this, base + Aligned(kernel_workspace_bytes), buffers);
  AddOutputs(*this, buffers);
  DenyPaddingThatOthersUse(buffers);

  sim::Launch ready = launch;
  std::vector<std::vector<uint64_t>> descriptors(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::string& name = prototype.tensors[i].name;
    if (buffers[i].empty()) {
      ready.arguments.push_back({name, nullptr, 0, sim::Role::kInput});
      ready.arguments.back().is_absent = true;
    } else if (prototype.tensors[i].presence != ops::DYNAMIC) {
      ready.arguments.push_back(buffers[i].front());
    } else {
      auto& words = descriptors[i] = ListDescriptor(arguments.tensors[i], buffers[i]);
      ready.arguments.push_back({"the list " + name, words.data(), words.size() * sizeof(uint64_t),
                                 sim::Role::kInput, 0, buffers[i].size()});
      ready.other_buffers.insert(ready.other_buffers.end(), buffers[i].begin(), buffers[i].end());
    }
  }

  std::vector<uint64_t> shapes = NewShapeRecords(arguments);
  if (!shapes.empty()) {
    ready.arguments.push_back({"the output shapes", shapes.data(), shapes.size() * sizeof(uint64_t),
                               sim::Role::kWorkspace});
  }

  // CANN hands the kernel the address after the system's part, whether tiling asked for it or not.
  ready.system_workspace = base;
  ready.system_workspace_bytes = std::min(kernel_workspace_bytes, kSystemWorkspaceBytes);
  ready.arguments.push_back({"workspace", base == nullptr ? nullptr : base + kSystemWorkspaceBytes,
                             kernel_workspace_bytes - ready.system_workspace_bytes,
                             sim::Role::kWorkspace});
  ready.arguments.push_back({"tiling", tiling_data.data(), tiling_data.size(), sim::Role::kInput});
  ready.device = current_device();
  if (launch.chip.is_a2()) {
    for (const auto& each : groups.communicators()) UseOnAscend910b(ready.device, each);
  }

  const sim::LaunchOutcome outcome = sim::run_kernel(ready);
  if (outcome.error != 0) throw Error(outcome.error, outcome.message);
  WriteBackViews(*this, buffers);
  ApplyShapeRecords(shapes, arguments);
}

}  // namespace comm_ops::host
