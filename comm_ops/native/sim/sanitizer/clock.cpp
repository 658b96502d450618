#include "sanitizer/clock.h"

#include <utility>

namespace comm_ops::sim {
namespace {

using SharedRow = Horizon::Rows::value_type;

// One of the two themselves, if it has all that the other knows.
SharedRow joined_rows(const SharedRow& a, const SharedRow& b) {
  if (!b || a == b) return a;
  if (!a) return b;
  bool a_lags = false, b_lags = false;
  for (int agent = 0; agent < kAgentsPerRank; ++agent) {
    for (int lane = 0; lane < kLaneCount; ++lane) {
      a_lags |= (*a)[agent][lane] < (*b)[agent][lane];
      b_lags |= (*b)[agent][lane] < (*a)[agent][lane];
    }
  }
  if (!a_lags || !b_lags) return a_lags ? b : a;
  const auto row = std::make_shared<Horizon::Row>(*a);
  for (int agent = 0; agent < kAgentsPerRank; ++agent) raise_to((*row)[agent], (*b)[agent]);
  return row;
}

}  // namespace

const Horizon::Rows& Horizon::rows() const {
  static const Rows none;
  return rows_ ? *rows_ : none;
}

Horizon Horizon::joined(const Horizon& other) const {
  if (!other.rows_ || rows_ == other.rows_) return *this;
  Rows all = rows();
  all.resize(std::max(all.size(), other.rows().size()));
  for (size_t rank = 0; rank < other.rows().size(); ++rank) {
    all[rank] = joined_rows(all[rank], other.rows()[rank]);
  }
  if (all == rows()) return *this;
  return all == other.rows() ? other : Horizon(std::move(all));
}

Horizon join(const std::vector<Moment>& moments) {
  Horizon others;
  const void* previous = nullptr;
  for (const Moment& moment : moments) {
    if (std::exchange(previous, moment.others.identity()) != moment.others.identity()) {
      others = others.joined(moment.others);
    }
  }
  Horizon::Rows rows = others.rows();
  std::vector<Horizon::Row*> changed;
  for (const Moment& moment : moments) {
    const size_t rank = moment.agent / kAgentsPerRank;
    rows.resize(std::max(rows.size(), rank + 1));
    changed.resize(rows.size());
    if (changed[rank] == nullptr) {
      const auto copy = std::make_shared<Horizon::Row>(rows[rank] ? *rows[rank] : Horizon::Row{});
      changed[rank] = copy.get();
      rows[rank] = copy;
    }
    raise_to((*changed[rank])[moment.agent % kAgentsPerRank], moment.own);
  }
  return Horizon(std::move(rows));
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
