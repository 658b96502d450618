#include "interrupts.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "comm_ops/group_control.h"
#include "comm_ops/interruption.h"
#include "context.h"
#include "text.h"

namespace comm_ops {
namespace {

std::atomic<int32_t (*)()> interrupt_check{nullptr};

}  // namespace

bool work_is_cancelled() {
  const ThreadContext& thread = thread_context();
  return thread.cancelled_through != nullptr && thread.ticket <= *thread.cancelled_through;
}

bool wait_is_interrupted() {
  if (work_is_cancelled()) return true;
  ThreadContext& thread = thread_context();
  const auto check = interrupt_check.load();
  if (check == nullptr || thread.in_interrupt_check || syscall(SYS_gettid) != getpid())
    return false;
  thread.in_interrupt_check = true;
  const bool interrupted = check() != 0;
  thread.in_interrupt_check = false;
  return interrupted;
}

void fail_if_interrupted(const char* activity) {
  if (wait_is_interrupted())
    fail(ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, "this rank was interrupted while %s", activity);
}

}  // namespace comm_ops

void commOpsSetInterruptCheck(int32_t (*check)()) { comm_ops::interrupt_check = check; }
