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

}  // namespace comm_ops::host

void comm_ops_sim_set_kernel_finder(comm_ops::host::KernelFinder finder) {
  comm_ops::host::kernel_finder = finder;
}
