// Telling what this process made from what it inherited through fork().
#pragma once

#include <atomic>
#include <cstdint>

namespace comm_ops {

// Grows by one in each forked child.
extern std::atomic<uint32_t> fork_depth;

class Origin {
 public:
  bool inherited() const { return depth_ != fork_depth.load(std::memory_order_relaxed); }

 private:
  const uint32_t depth_ = fork_depth;
};

}  // namespace comm_ops
