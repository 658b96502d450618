// On whose behalf a thread is running.
#pragma once

#include <atomic>
#include <cstdint>

#include "comm_ops/communicator.h"
#include "comm_ops/device.h"

namespace comm_ops {

constexpr int32_t kDeviceCount = kMaxRanks;

// Tickets put queued work and refusals in the order in which the application made them. Work that
// runs at once comes after all of them.
constexpr uint64_t kRunsAtOnce = UINT64_MAX;

struct ThreadContext {
  int32_t device = -1;
  // Numbers the application's thread; a stream's thread takes on that of the work's submitter.
  uint64_t caller = 0;
  bool in_stream_work = false;
  bool in_interrupt_check = false;
  void* acl_context = nullptr;

  // Of the stream work that is running.
  uint64_t ticket = kRunsAtOnce;
  const std::atomic<uint64_t>* cancelled_through = nullptr;  // its stream's last cancelled ticket
  bool disagreed = false;       // all ranks of its group have had the same error
  bool abandoned_call = false;  // an exception has left a Call unfinished
};

ThreadContext& thread_context();
// current_device(), or ACL_ERROR_RT_CONTEXT_NULL.
int32_t require_device();
void check_device_id(int32_t device);

}  // namespace comm_ops
