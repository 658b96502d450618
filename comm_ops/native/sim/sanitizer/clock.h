// Happens-before, as vector clocks over every pipe of every core of every rank.
//
// A core learns of other cores only through its scalar pipe, which issues everything that follows.
// So one Horizon per core holds all its knowledge of others, and the frequent synchronisation
// between its own pipes touches one number for each pipe.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "sim/hooks.h"

namespace comm_ops::sim {

// A lane is a pipe's place in a clock.
enum Lane : uint8_t {
  kScalarLane,
  kVectorLane,
  kCubeLane,
  kMte1Lane,
  kMte2Lane,
  kMte3Lane,
  kFixLane,
  kLaneCount,
};

constexpr Lane lane_of(Pipe pipe) {
  if (pipe == Pipe::kAll) return kScalarLane;
  return pipe == Pipe::kFix ? kFixLane : static_cast<Lane>(pipe);
}
static_assert(lane_of(Pipe::kMte3) == kMte3Lane);

// An agent is a core or one of a rank's Hccl servers, of which each group has its own. Each rank
// numbers its cube cores first.
constexpr int kMostGroups = 2;
constexpr int kAgentsPerRank = 128;
constexpr int kFirstVectorAgent = 40;
constexpr int kFirstServerAgent = kAgentsPerRank - kMostGroups;

using Tick = uint64_t;  // counts on across launches, so 32 bits would wrap
using Ticks = std::array<Tick, kLaneCount>;

inline void raise_to(Ticks& ticks, const Ticks& other) {
  for (int lane = 0; lane < kLaneCount; ++lane) ticks[lane] = std::max(ticks[lane], other[lane]);
}

// For each agent, the last instruction of each lane that is known to be complete. It is immutable,
// and shared both whole and by rank: whole barriers of cores know the same, and a signal brings
// news of few ranks.
class Horizon {
 public:
  using Row = std::array<Ticks, kAgentsPerRank>;
  using Rows = std::vector<std::shared_ptr<const Row>>;  // by rank; null if nothing is known of it

  Horizon() = default;
  explicit Horizon(Rows rows) : rows_(std::make_shared<const Rows>(std::move(rows))) {}

  Ticks of(int agent) const {
    const size_t rank = agent / kAgentsPerRank;
    const Row* row = rows_ && rank < rows_->size() ? (*rows_)[rank].get() : nullptr;
    return row ? (*row)[agent % kAgentsPerRank] : Ticks{};
  }
  const Rows& rows() const;
  // Equal for copies of one Horizon.
  const void* identity() const { return rows_.get(); }
  Horizon joined(const Horizon& other) const;

 private:
  std::shared_ptr<const Rows> rows_;
};

// What one agent knew at some moment.
struct Moment {
  int agent = 0;
  Ticks own = {};
  Horizon others;

  Tick knows(int other_agent, Lane lane) const {
    return other_agent == agent ? own[lane] : others.of(other_agent)[lane];
  }
};

Horizon join(const std::vector<Moment>& moments);

// The core numbers its instructions here. What they follow is entered by the sanitizer, from the
// Ordered events.
class CoreClock {
 public:
  void start(int agent, Tick first_tick, const Horizon& horizon);

  // Numbers a new instruction. If `in_order`, it follows the earlier ones of its lane.
  Tick issue(Lane lane, bool in_order) {
    raise_to(known_[lane], known_[kScalarLane]);
    if (in_order) known_[lane][lane] = issued_[lane];
    return ++issued_[lane];
  }

  // What is complete once the work issued so far on `lane` is.
  Ticks after(Lane lane) const {
    Ticks ticks = known_[lane];
    raise_to(ticks, known_[kScalarLane]);
    ticks[lane] = issued_[lane];
    return ticks;
  }
  void wait_for(Lane lane, const Ticks& ticks) { raise_to(known_[lane], ticks); }

  // What a signal sent through `lane` tells another agent.
  Moment release(Lane lane) const;
  void acquire(const Horizon& horizon);

  int agent() const { return agent_; }
  const Ticks& issued() const { return issued_; }
  const Ticks& known(Lane lane) const { return known_[lane]; }
  const Horizon& horizon() const { return horizon_; }

 private:
  int agent_ = 0;
  Ticks issued_ = {};
  std::array<Ticks, kLaneCount> known_ = {};
  Horizon horizon_;
};

}  // namespace comm_ops::sim
