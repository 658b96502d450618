// What hand-written op_api code calls besides the generated entry.
#include <utility>

#include "comm_ops/executor.h"
#include "comm_ops/profile.h"
#include "opdev/op_executor.h"

namespace op {

UniqueExecutor::UniqueExecutor(const char* function)
    : executor_(comm_ops::make_executor(function, 0, [](void*) {})) {}

UniqueExecutor::~UniqueExecutor() {
  if (executor_ != nullptr) aclDestroyAclOpExecutor(executor_);
}

void UniqueExecutor::ReleaseTo(aclOpExecutor** executor) {
  *executor = std::exchange(executor_, nullptr);
}

}  // namespace op

// Operators declare these themselves.
extern "C" {

// One simulated server stands for all kinds.
COMM_OPS_API void NnopbaseSetHcclServerType(void* /*executor*/, uint32_t /*type*/) {}

// They time a call for CANN's profiler. Ours times both stages in the generated entry.
COMM_OPS_API uint64_t NnopbaseMsprofSysTime() { return comm_ops::profile_clock(); }
COMM_OPS_API void NnopbaseReportApiInfo(uint64_t /*begin*/, void* /*id*/) {}
}
