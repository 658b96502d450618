// What the sanitizer carries from one launch to the next, since windows outlive launches and a fast
// rank may start the next one while a slow rank is still in this one.
#pragma once

#include <set>
#include <string>

#include "sanitizer/shadow.h"
#include "sanitizer/signals.h"

namespace comm_ops::sim {

struct WindowHistory {
  struct Write {
    Access access;
    uintptr_t begin;
    uintptr_t end;
  };

  // A rank's number depends on the groups of the launch. If these are not those of the last launch,
  // this gives the members their new numbers, and forgets what was known of other ranks.
  void renumber(uint64_t new_job, const std::vector<int>& new_members);

  Shadow shadow;
  SignalUpdates signals;
  std::vector<Write> unsent;  // of this rank, since the last meeting
  uint64_t job = 0;
  std::vector<int> members;
  uint64_t last_sequence = 0;
  Horizon horizon;  // all that this rank knew at the end of its last launch
  std::set<std::string, std::less<>> names;  // that peers' accesses in the shadow point to
};

}  // namespace comm_ops::sim
