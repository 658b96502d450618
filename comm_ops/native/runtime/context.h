// On whose behalf a thread is running.
#pragma once

#include <cstdint>

#include "comm_ops/communicator.h"
#include "comm_ops/device.h"

namespace comm_ops {

constexpr int32_t kDeviceCount = kMaxRanks;

struct ThreadContext {
  int32_t device = -1;
  // Numbers the application's thread; a stream's thread takes on that of the work's submitter.
  uint64_t caller = 0;
  bool in_stream_work = false;
  void* acl_context = nullptr;
};

ThreadContext& thread_context();
// current_device(), or ACL_ERROR_RT_CONTEXT_NULL.
int32_t require_device();
void check_device_id(int32_t device);

}  // namespace comm_ops
