// What the sanitizer remembers between the reads and the writes of one instruction.
#pragma once

#include <vector>

#include "sanitizer/shadow.h"

namespace comm_ops::sim {

// Kernels commonly compute on a tail's padding and then drop it. So reading some unwritten bytes is
// not yet a finding: the garbage is followed, and reported if it is used.
struct Dataflow {
  struct Garbage {
    size_t first;  // elements
    size_t end;
    Call origin;
  };

  struct Source {
    bool has_unwritten = false;
    bool has_other = false;
    uintptr_t begin = 0;  // of the first unwritten range
    uintptr_t end = 0;
  };

  // The next write depends on every element read so far.
  void blend() {
    if (!garbage.empty()) garbage = {{0, SIZE_MAX / 16, garbage.front().origin}};
  }
  // The next write takes elements from places that are not followed.
  void forget() {
    if (!garbage.empty()) lost |= suspects;
    garbage.clear();
  }

  bool may_poll = true;        // a kernel could look at what this reads from GM
  bool may_read_flag = false;  // and it has the size and type that flags usually have
  bool through_cache = false;
  bool awaits_signal = false;     // its read is meant to race, and is not recorded
  std::optional<int32_t> signal;  // as in Access
  bool reads_given_back = false;  // the current read is of a tensor that was freed
  // Any garbage read is used, as by the scalar unit or a matmul.
  bool every_element_counts = false;
  // The bytes of the current read that lie in the padding after a tensor.
  size_t overhang = 0;
  std::vector<Garbage> garbage;
  Suspects suspects = 0;  // of all the garbage read so far
  Suspects lost = 0;      // of garbage that was forgotten
  // Any further sources count as one with the last.
  static constexpr int kSources = 4;
  Source sources[kSources];
  // Reads of possible flags, whose values this instruction passes on.
  std::vector<std::shared_ptr<FlagRead>> flags;
};

}  // namespace comm_ops::sim
