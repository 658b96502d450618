// Synchronisation through flags in GM, which no API call marks as such.
//
// A small read of a window, or of integers, is a flag read if its value reaches the scalar unit,
// where a kernel can branch on it. The reader then follows whoever wrote the flag. The races of
// such a read are held back until the launch ends, when it is known what it was.
#pragma once

#include <deque>
#include <set>

#include "core/core.h"
#include "sanitizer/shadow.h"

namespace comm_ops::sim {

struct FlagRead {
  bool confirmed = false;
  bool brought_news = false;  // it saw a write of this launch that the core did not know of
  std::vector<Moment> writers;
  std::optional<Access> stale_write;
  std::vector<std::pair<uintptr_t, uintptr_t>> copies_in_ub;
};

class PolledFlags {
 public:
  using Reads = std::vector<std::shared_ptr<FlagRead>>;

  std::shared_ptr<FlagRead> begin_read(const Core& core);
  // Adds to `reads` those whose values lie in this range of UB.
  void find_copies(const Core& core, uintptr_t begin, uintptr_t end, Reads& reads);
  // This range of UB now holds values from `reads`, and no others.
  void note_copies(const Core& core, uintptr_t begin, uintptr_t end, const Reads& reads);
  void confirm(Core& core, const Reads& reads);

  void hold_back(const Access& earlier, const Access& later, std::string memory);
  void report(Machine& machine, bool completed);

 private:
  struct HeldRace {
    Access earlier;
    Access later;
    std::string memory;
  };

  std::deque<std::shared_ptr<FlagRead>>& unconfirmed(const Core& core) {
    return unconfirmed_[core.clock.agent()];
  }

  std::map<int, std::deque<std::shared_ptr<FlagRead>>> unconfirmed_;
  std::vector<HeldRace> held_;
};

}  // namespace comm_ops::sim
