// What the sanitizer carries from one launch to the next, since windows outlive launches and a fast
// rank may start the next one while a slow rank is still in this one.
#pragma once

#include <set>
#include <string>

#include "sanitizer/shadow.h"

namespace comm_ops::sim {

struct WindowHistory {
  Shadow shadow;
  uint32_t launches = 0;
  Tick last_tick = 0;
  uint64_t last_sequence = 0;
  Horizon horizon;  // all that this rank knew at the end of its last launch
  std::set<std::string, std::less<>> names;  // that peers' accesses in the shadow point to
};

}  // namespace comm_ops::sim
