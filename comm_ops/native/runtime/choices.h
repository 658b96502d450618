// What one thread has learnt about its large passes. Nothing is shared, so nothing is locked.
#pragma once

#include <memory>
#include <string>

#include "chooser.h"
#include "comm_ops/large_pass.h"

namespace comm_ops {

class Choices {
 public:
  // Valid until the next call. It takes the place of one that has long been unused.
  Chooser& chooser_for(const LargePass& pass, uint32_t threads);
  // As commOpsPassChoices.
  std::string json() const;

 private:
  static constexpr size_t kSets = 64, kWays = 4;

  struct Entry {
    uint64_t key = 0;
    uint64_t last_use = 0;  // 0 if it is free
    uint64_t call_bytes = 0;
    uint32_t threads = 0;
    char name[28] = "";  // a copy, since the kernel's library may be unloaded
    Chooser chooser;
  };

  Entry entries_[kSets][kWays];
  uint64_t uses_ = 0;
};

}  // namespace comm_ops
