// One rank's chip during one launch.
#pragma once

#include <memory>

#include "core/cross_core.h"
#include "core/launch.h"
#include "core/rank_group.h"
#include "core/regions.h"
#include "core/scheduler.h"
#include "core/settings.h"
#include "core/trace.h"
#include "sanitizer/sanitizer.h"

namespace comm_ops::sim {

struct Machine {
  Machine(const Launch& launch, const Settings& settings, Job& job);

  int vector_blocks_per_group() const;
  int blocks_of_kind(bool cube) const;
  // Fewer than the blocks if the chip has too few; each core then runs several in turn.
  int cores_of_kind(bool cube) const;
  Core& core(bool cube, int id) { return cores[cube ? id : cores_of_kind(true) + id]; }
  bool is_a5() const { return launch.chip.is_a5(); }
  bool uses_windows() const;
  // The join of these moments, or nothing if nobody will look at it.
  Horizon publish(const std::vector<Moment>& moments) const {
    return observers.empty() ? Horizon() : join(moments);
  }
  template <class Event, class... Arguments>
  void tell(Event event, Arguments&&... arguments) {
    for (Observer* observer : observers) (observer->*event)(arguments...);
  }

  const Launch& launch;
  Job& job;
  const int rank;  // in the job
  std::deque<RankGroup> groups;
  std::vector<uint8_t*> arguments;
  Regions regions;
  Findings findings;
  std::deque<Core> cores;
  std::unique_ptr<Sanitizer> sanitizer;
  std::unique_ptr<Trace> trace;
  std::vector<Observer*> observers;
  CrossCoreSync cross_core;
  // Last, so that it stops the cores before anything that they use is destroyed.
  Scheduler scheduler;
};

}  // namespace comm_ops::sim
