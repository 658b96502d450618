// Who last touched each byte, kept by ranges so that the cost follows instructions, not bytes.
#pragma once

#include <map>
#include <optional>

#include "sanitizer/clock.h"

namespace comm_ops::sim {

struct FlagRead;

struct Access {
  Call call;
  Pipe pipe;
  AccessKind kind;
  bool through_cache;  // a scalar access to GM
  int32_t block;
  Tick tick;
  uint32_t launch;
  uint64_t sequence;  // the order in which this rank saw accesses
  Moment moment;
  // Set if this read may turn out to be the polling of a flag.
  std::shared_ptr<FlagRead> flag;
  // For a read of GM. It tells apart the callers of a helper that reads both flags and data.
  uint32_t stack_depth = 0;
  bool is_after_free = false;
  // The last of a pipe's many reads of an input, entered for all the bytes that they span.
  bool stands_for_many = false;
  // What a signal of shmem stores or adds.
  std::optional<int32_t> signal = {};

  Lane lane() const { return lane_of(pipe); }
  int rank() const { return moment.agent / kAgentsPerRank; }
  bool by_server() const { return moment.agent % kAgentsPerRank >= kFirstServerAgent; }
  // BatchWrite stores as a core does: a receiver learns of it by polling, not through a turn.
  bool by_turn() const { return by_server() && lane() != kMte3Lane; }
  // The cube core that serves a vector core's Matmul has the lanes that a vector core lacks.
  bool by_matmul_server() const {
    return moment.agent % kAgentsPerRank >= kFirstVectorAgent &&
           (lane() == kCubeLane || lane() == kFixLane);
  }
  bool writes() const { return kind != AccessKind::kRead; }
};

// The completion of an access, as whoever sees its effect knows it.
inline Moment completion(const Access& access) {
  Moment moment = access.moment;
  moment.own[access.lane()] = access.tick;
  return moment;
}

// A set of operands of vector calls, each of one line, that were found unwritten throughout. Such a
// read is harmless only if the garbage that it makes is seen to be dropped.
using Suspects = uint64_t;

// Garbage is computed from bytes that were never written; `origin` is the call that read those.
struct Content {
  enum State : uint8_t { kValues, kUnwritten, kGarbage };

  State state = kValues;
  Call origin = {"", Site("", 0)};
  Suspects suspects = 0;  // those of this launch that the garbage may come from
};

struct Segment {
  uintptr_t end;
  Content content;
  std::optional<Access> write = {};
  // The latest read and atomic update by each pipe since `write`.
  std::vector<Access> sharers = {};
};

class Shadow {
 public:
  // Calls visit(begin, segment) for segments that tile [begin, end) exactly. Bytes that nothing
  // has touched yet get `fresh`.
  template <class Visit>
  void for_each(uintptr_t begin, uintptr_t end, Content::State fresh, Visit&& visit) {
    auto at = split(begin);
    for (uintptr_t position = begin; position < end; position = (at++)->second.end) {
      if (at == segments_.end() || at->first > position) {
        const uintptr_t gap_end = at == segments_.end() ? end : std::min(end, at->first);
        at = segments_.emplace_hint(at, position, Segment{gap_end, {fresh}});
      } else if (at->second.end > end) {
        split(end);
      }
      visit(at->first, at->second);
    }
  }

  // Visits the writes and atomic updates that are on record in the range.
  template <class Visit>
  void for_each_write(uintptr_t begin, uintptr_t end, Visit&& visit) const {
    auto at = segments_.upper_bound(begin);
    if (at != segments_.begin() && std::prev(at)->second.end > begin) --at;
    for (; at != segments_.end() && at->first < end; ++at) {
      if (at->second.write) visit(*at->second.write);
      for (const Access& sharer : at->second.sharers) {
        if (sharer.writes()) visit(sharer);
      }
    }
  }

  // Replaces all history of a range that for_each has just tiled.
  void overwrite(uintptr_t begin, uintptr_t end, const Access& write);
  void set_content(uintptr_t begin, uintptr_t end, const Content& content);

  const std::map<uintptr_t, Segment>& segments() const { return segments_; }
  template <class Visit>
  void for_each_access(Visit&& visit) {
    for (auto& [begin, segment] : segments_) {
      if (segment.write) visit(*segment.write);
      for (Access& sharer : segment.sharers) visit(sharer);
    }
  }

 private:
  // Returns the first segment at or after `position`, after making one start there if it is
  // covered.
  std::map<uintptr_t, Segment>::iterator split(uintptr_t position);

  std::map<uintptr_t, Segment> segments_;
};

}  // namespace comm_ops::sim
