// Scalar access to GM goes through a cache in each core, which nothing keeps coherent.
// The simulator's memory is coherent, so the mistakes that the chip would punish are found here.
#pragma once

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
  // An `address` of 0 is the whole cache.
  void clean(int agent, uintptr_t address);

 private:
  struct Line {
    uint64_t loaded;  // a sequence number
    bool dirty = false;
    uint64_t bytes_read = 0;  // a bit for the first byte of each load
  };

  Line* find(int agent, uintptr_t address);
  void note_line(const Access& access, uintptr_t address);

  Findings& findings_;
  std::map<int, std::unordered_map<uintptr_t, Line>> caches_;
  std::unordered_map<uintptr_t, Access> last_writers_;
};

}  // namespace comm_ops::sim
