#include "host/kernel_choice.h"

#include <string>

#include "comm_ops/error.h"

namespace comm_ops::host {
namespace {

thread_local KernelFinder kernel_finder = nullptr;

}  // namespace

KernelBinary FindKernel(const Package& package, size_t combination, uint64_t key) {
  std::string known;
  for (const KernelBinary& kernel : package.kernels) {
    if (kernel.combination != combination) continue;
    if (kernel.tiling_key == key) return kernel;
    known += (known.empty() ? "" : ", ") + std::to_string(kernel.tiling_key);
  }
  if (package.kernels.size() == 0 && kernel_finder != nullptr) {
    KernelBinary wanted{combination, key, nullptr, nullptr};
    const char* const keys = kernel_finder(&wanted);
    if (keys == nullptr) throw Error(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "its kernel was not built");
    if (wanted.entry != nullptr) return wanted;
    known = keys;
  }
  if (known.empty()) {
    throw Error(ACLNN_ERR_INNER_FIND_KERNEL_ERROR,
                "no kernel was built for these dtypes: the OpDef has them, but op.py does not");
  }
  throw Error(ACLNN_ERR_INNER_FIND_KERNEL_ERROR,
              "tiling chose key " + std::to_string(key) + ", but the kernel's keys are: " + known);
}

sim::TaskType TaskTypeNamed(const std::string& name) {
  static const std::map<std::string, sim::TaskType> kTypes = {
      {"KERNEL_TYPE_AIV_ONLY", sim::TaskType::kAivOnly},
      {"KERNEL_TYPE_AIC_ONLY", sim::TaskType::kAicOnly},
      {"KERNEL_TYPE_MIX_AIV_1_0", sim::TaskType::kMixAiv1To0},
      {"KERNEL_TYPE_MIX_AIC_1_0", sim::TaskType::kMixAic1To0},
      {"KERNEL_TYPE_MIX_AIC_1_1", sim::TaskType::kMixAic1To1},
      {"KERNEL_TYPE_MIX_AIC_1_2", sim::TaskType::kMixAic1To2},
  };
  return kTypes.at(name);
}

}  // namespace comm_ops::host

void comm_ops_sim_set_kernel_finder(comm_ops::host::KernelFinder finder) {
  comm_ops::host::kernel_finder = finder;
}
