// Memory for the pieces of uneven exchanges: the window while it lasts, and then device memory,
// which peers read in place too. So one exchange carries any size.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

namespace comm_ops {

struct ReleaseDeviceMemory {
  void operator()(char* block) const;
};
using DeviceBlock = std::unique_ptr<char, ReleaseDeviceMemory>;

class Staging {
 public:
  // For the next exchange, whose window this is.
  char* take(char* window, uint64_t window_bytes, uint64_t bytes);
  // The first `bytes` of that window are in use.
  void reserve(uint64_t bytes) { used_ = std::max(used_, bytes); }
  // For what the exchange in progress receives.
  char* take_outside_window(uint64_t bytes);

  // All ranks have entered the exchange, so they are done with the one before.
  void after_exchange() {
    used_ = 0;
    shown_.clear();
    shown_.swap(next_);
  }
  // Only once no peer reads any of it.
  void release() {
    after_exchange();
    shown_.clear();
  }

 private:
  uint64_t used_ = 0;
  std::vector<DeviceBlock> next_, shown_;
};

}  // namespace comm_ops
