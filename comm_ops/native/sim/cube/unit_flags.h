// L0C has a flag for each 512 bytes, by which Mmad and Fixpipe can wait for each other.
#pragma once

#include <vector>

#include "core/core.h"

namespace comm_ops::sim {

// Bytes of L0C.
struct L0cRange {
  size_t begin;
  size_t end;
};

class UnitFlags {
 public:
  // With a unitFlag of 2 or 3, an Mmad waits until its blocks are empty, and a Fixpipe until they
  // are full. Call this before the instruction is issued.
  void await(Core& core, const Call& call, Pipe pipe, int unit_flag,
             const std::vector<L0cRange>& ranges) const;
  // With 3, it then turns their flags round. Call this after it is issued.
  void hand_over(Core& core, const Call& call, Pipe pipe, int unit_flag,
                 const std::vector<L0cRange>& ranges);
  void clear(Core& core, const Call& call);
  void check_all_empty(Core& core) const;

 private:
  static constexpr size_t kUnitBytes = 512;

  struct Unit {
    bool is_full = false;
    Ticks turned_after = {};
    std::optional<Call> turned_by;
  };

  std::vector<Unit> units_;  // none until one is turned
};

}  // namespace comm_ops::sim
