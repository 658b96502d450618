// Stores that are errors unless they store the bytes that are there already.
#pragma once

#include "core/core.h"
#include "core/events.h"

namespace comm_ops::sim {

class RepeatedValues {
 public:
  explicit RepeatedValues(Findings& findings) : findings_(findings) {}

  // Reports the error, or a warning that ends with `remark`. `incoming` is what the store brings to
  // `range`. That of a store which the kernel makes by itself is known only once it is made.
  void judge(Finding error, const char* remark, const Core* core, const Range& range,
             const uint8_t* incoming);
  void store_made(const Core& core);
  // For the stores that a stopped kernel never came to make.
  void finish();

 private:
  struct Undecided {
    Finding error;
    const char* remark;
    const Core* core;
    uintptr_t begin;
    std::string old_bytes;
  };

  void report(Finding error, const char* remark, bool is_same);

  Findings& findings_;
  std::vector<Undecided> undecided_;
};

}  // namespace comm_ops::sim
