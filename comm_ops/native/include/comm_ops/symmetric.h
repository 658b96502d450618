// What a symmetric heap, which the simulator keeps, needs from the runtime.
#pragma once

#include <memory>
#include <string>

#include "comm_ops/error.h"
#include "hccl/hccl_types.h"

namespace comm_ops {

// Device memory that is not aclrtMalloc's, and that must know when the host touches it.
class WatchedMemory {
 public:
  virtual ~WatchedMemory() = default;

  virtual bool holds(const void* address) const = 0;
  // These take the place of ACL's copy and fill if the memory holds an operand. They may throw.
  virtual void copy(void* destination, const void* source, size_t bytes) = 0;
  virtual void fill(void* destination, int value, size_t bytes) = 0;
};

// A process has at most one. Null removes it.
COMM_OPS_API void watch_memory(std::shared_ptr<WatchedMemory> memory);

// The same on all processes of this user and host that give the same name. Ranks wait `seconds` for
// each other, unless HCCL_CONNECT_TIMEOUT is set.
COMM_OPS_API HcclRootInfo root_info_named(const std::string& name, double seconds);

// Waits for what is now queued on the device's streams, and leaves their errors to them.
COMM_OPS_API void wait_for_queued_work(int32_t device);

}  // namespace comm_ops
