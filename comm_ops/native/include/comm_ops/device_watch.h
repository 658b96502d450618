// Lets the simulator follow what a program does with device memory, and describe the chip.
#pragma once

#include <vector>

#include "comm_ops/device.h"

namespace comm_ops {

// One copy or fill. `source` is null for a fill.
struct Transfer {
  const char* function;
  void* target;
  const void* source;
  uint64_t bytes;
  bool is_on_stream;
};

// It is called on the thread that does the work, and may throw an Error to refuse it.
class MemoryWatcher {
 public:
  virtual void allocated(const Allocation& block) = 0;
  virtual void freeing(const Allocation& block) = 0;
  virtual void transferring(const Transfer& transfer) = 0;
  // The program has waited for some stream or event.
  virtual void synchronized() = 0;

 protected:
  ~MemoryWatcher() = default;
};

// From now on blocks do not touch each other, and a freed one keeps its addresses for a while. So
// an address tells which block it came from.
COMM_OPS_API void watch_device_memory(MemoryWatcher* watcher);
COMM_OPS_API MemoryWatcher* memory_watcher();
COMM_OPS_API std::vector<Allocation> live_allocations();

struct ChipDescription {
  const char* model;  // such as "Ascend910B1"
  uint32_t cube_cores;
  uint32_t vector_cores;
  uint64_t ub_bytes;
  uint64_t l2_bytes;
};

// ACL's queries about the device ask this function.
COMM_OPS_API void describe_chip_with(ChipDescription (*describe)());

}  // namespace comm_ops
