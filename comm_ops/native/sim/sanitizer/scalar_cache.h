// Scalar access to GM goes through a cache in each core, which nothing keeps coherent.
// The simulator's memory is coherent, so the mistakes that the chip would punish are found here.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "core/events.h"
#include "core/findings.h"
#include "sanitizer/shadow.h"

namespace comm_ops::sim {

constexpr uintptr_t kCacheLineBytes = 64;

class ScalarCaches {
 public:
  explicit ScalarCaches(Findings& findings) : findings_(findings) {}

  // `read` is ordered after `write`, or polls for it. Does it get the written value?
  void check_visible(const Access& write, const Access& read, uintptr_t address, bool ordered);
  void note_access(const Access& access, const Range& range);
  // The store of the core's last `note_access` has been made.
  void store_made(int agent, bool changed_bytes);
  void finish();
  // An `address` of 0 is the whole cache.
  void clean(int agent, uintptr_t address);

 private:
  // A loop that loads one flag more often than this with no clean is taken never to clean it.
  static constexpr int kMostLoadsInALap = 4;

  struct Line {
    uint64_t loaded;  // a sequence number
    bool dirty = false;
    // A bit for each byte at which one load has started, then for two loads, and so on.
    std::array<uint64_t, kMostLoadsInALap> bytes_read = {};
  };

  // The stores of one core to one line of GM, from one place in the source.
  struct Stores {
    int agent;
    int32_t block;
    Call call;
    Tick last_tick;
    uint64_t bytes;  // a bit for each
  };

  // A line that cores store to with nothing between them. Each writes all of it back, which loses
  // nothing only if all have stored the same values to the same bytes.
  struct Contest {
    std::map<int, uint64_t> bytes;  // by agent
    bool values_differ = false;
    std::vector<std::pair<Stores, Stores>> sides;
    const Region* region = nullptr;
  };

  Line* find(int agent, uintptr_t address);
  void note_line(const Access& access, uintptr_t address);
  void note_store(const Access& store, const Range& range, uintptr_t line, bool changed_bytes);

  Findings& findings_;
  std::map<int, std::unordered_map<uintptr_t, Line>> caches_;
  std::map<int, std::optional<std::pair<Access, Range>>> coming_stores_;
  std::unordered_map<uintptr_t, std::vector<Stores>> stores_;  // by line, the latest last
  std::map<uintptr_t, Contest> contests_;
};

}  // namespace comm_ops::sim
