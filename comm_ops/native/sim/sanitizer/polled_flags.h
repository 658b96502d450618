// Synchronisation through flags in GM, which no API call marks as such.
//
// A read is of a flag if a core has looped on it there, and its value reaches the scalar unit,
// where a kernel can branch on it. The reader then follows whoever wrote the flag. So that a loop
// shows itself even if the flag is already set, a read at a site that has not looped yet does not
// see the writes that it races with. Races of reads are held back until the launch ends, when it is
// known what they were.
#pragma once

#include <deque>
#include <set>

#include "core/core.h"
#include "core/events.h"
#include "sanitizer/past_values.h"

namespace comm_ops::sim {

// A read in the source, as it is reached through one chain of callers.
struct ReadSite {
  bool has_repeated = false;  // a core has read an address here that it had read before
  bool has_looped = false;
  bool reaches_scalar = false;
  bool polls = false;  // the verdict, once the launch has ended
  // Those that read the same bytes next. A kernel may take its first look before the loop.
  std::set<const ReadSite*> followers;
  // How often each core was shown the past of each address.
  std::map<std::pair<int, uintptr_t>, int> looks;
};

struct FlagRead {
  std::shared_ptr<ReadSite> site;
  bool confirmed = false;     // its value has reached the scalar unit
  bool brought_news = false;  // it saw a write of this launch that the core did not know of
  bool saw_past = false;
  bool races_own_pipe = false;
  // It has the size and type of a flag, and no old bytes are left to make its loop go on.
  bool is_trusted = false;
  std::vector<Moment> writers;
  std::optional<Access> stale_write;
  std::vector<std::pair<uintptr_t, uintptr_t>> copies_in_ub;
};

// Who made the writes that a read does not follow.
struct Racers {
  bool others = false;
  bool own_pipe = false;
};

class PolledFlags {
 public:
  using Reads = std::vector<std::shared_ptr<FlagRead>>;

  // For each range that a core reads from GM. Sets `read.flag` if its value is worth following.
  void examine(Issued& instruction, Access& read, const Range& range, Racers racers);
  // Adds to `reads` those whose values lie in this range of UB.
  void find_copies(const Core& core, uintptr_t begin, uintptr_t end, Reads& reads);
  // This range of UB now holds values from `reads`, and no others.
  void note_copies(const Core& core, uintptr_t begin, uintptr_t end, const Reads& reads);
  void confirm(Core& core, const Reads& reads);

  void hold_back(const Access& earlier, const Access& later, std::string memory,
                 const Region* region);
  void report(Machine& machine, uint32_t launch, bool completed);

  PastValues past;

 private:
  using SiteKey = std::tuple<const char*, int, uint32_t>;

  struct HeldRace {
    Access earlier;
    Access later;
    std::string memory;
    const Region* region;
  };

  struct Reader {
    std::deque<std::shared_ptr<FlagRead>> unconfirmed;
    // With the core's calls at each, to find the other reads of a lap.
    std::array<std::pair<ReadSite*, uint64_t>, 8> recent = {};
    size_t recent_count = 0;
    std::shared_ptr<FlagRead> last_read;
    SiteKey last_site;
    uintptr_t last_begin = 0;
    uintptr_t last_end = 0;
  };

  static SiteKey key_of(const Access& read) {
    return {read.call.site.file, read.call.site.line, read.stack_depth};
  }
  const std::shared_ptr<ReadSite>& site_at(const SiteKey& key);
  Reader& reader(const Core& core) { return readers_[core.clock.agent() % kAgentsPerRank]; }
  std::shared_ptr<FlagRead> begin_read(const Core& core, const Access& read);
  void test_for_loop(Issued& instruction, const Access& read, const Range& range);
  bool is_polling(const Access& read, uint32_t launch);

  std::vector<Reader> readers_{kAgentsPerRank};
  std::map<SiteKey, std::shared_ptr<ReadSite>> sites_;
  std::vector<HeldRace> held_;
  std::map<std::pair<SiteKey, SiteKey>, size_t> held_counts_;
};

}  // namespace comm_ops::sim
