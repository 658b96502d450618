#include "sanitizer/clock.h"

namespace comm_ops::sim {
namespace {

bool covers(const std::vector<Ticks>& a, const std::vector<Ticks>& b) {
  if (a.size() < b.size()) return false;
  bool behind = false;
  for (size_t agent = 0; agent < b.size(); ++agent) {
    for (int lane = 0; lane < kLaneCount; ++lane) behind |= a[agent][lane] < b[agent][lane];
  }
  return !behind;
}

void raise_all(std::vector<Ticks>& table, const std::vector<Ticks>& other) {
  if (table.size() < other.size()) table.resize(other.size());
  for (size_t agent = 0; agent < other.size(); ++agent) raise_to(table[agent], other[agent]);
}

}  // namespace

Horizon::Horizon(std::vector<Ticks> ticks)
    : ticks_(std::make_shared<const std::vector<Ticks>>(std::move(ticks))) {}

Horizon Horizon::joined(const Horizon& other) const {
  if (!other.ticks_ || ticks_ == other.ticks_) return *this;
  if (!ticks_ || covers(*other.ticks_, *ticks_)) return other;
  if (covers(*ticks_, *other.ticks_)) return *this;
  std::vector<Ticks> table = *ticks_;
  raise_all(table, *other.ticks_);
  return Horizon(std::move(table));
}

Horizon join(const std::vector<Moment>& moments) {
  std::vector<Ticks> table;
  const std::vector<Ticks>* previous = nullptr;
  for (const Moment& moment : moments) {
    const std::vector<Ticks>* others = moment.others.table();
    if (others != nullptr && others != previous) raise_all(table, *others);
    previous = others;
    table.resize(std::max<size_t>(table.size(), moment.agent + 1));
    raise_to(table[moment.agent], moment.own);
  }
  return Horizon(std::move(table));
}

void CoreClock::start(int agent, Tick first_tick, const Horizon& horizon) {
  agent_ = agent;
  issued_.fill(first_tick);
  known_.fill(issued_);
  horizon_ = horizon;
}

Moment CoreClock::release(Lane lane) const {
  Ticks own = after(lane);
  own[kScalarLane] = issued_[kScalarLane];
  return {agent_, own, horizon_};
}

void CoreClock::acquire(const Horizon& horizon) {
  horizon_ = horizon_.joined(horizon);
  wait_for(kScalarLane, horizon_.of(agent_));
}

}  // namespace comm_ops::sim
