// One rank's chip during one launch.
#pragma once

#include <memory>

#include "core/cross_core.h"
#include "core/hccl_server.h"
#include "core/launch.h"
#include "core/regions.h"
#include "core/scheduler.h"
#include "core/settings.h"
#include "core/timeline.h"
#include "core/windows.h"
#include "sanitizer/sanitizer.h"

namespace comm_ops::sim {

struct Machine {
  // `windows` is null for a kernel without a communicator.
  Machine(const Launch& launch, const Settings& settings, Windows* windows);

  int vector_blocks_per_group() const;
  int blocks_of_kind(bool cube) const;
  // Fewer than the blocks if the chip has too few; each core then runs several in turn.
  int cores_of_kind(bool cube) const;
  Core& core(bool cube, int id) { return cores[cube ? id : cores_of_kind(true) + id]; }
  bool is_a5() const { return launch.chip.architecture == 3510; }
  // The join of these moments, or nothing if no sanitizer will look at it.
  Horizon publish(const std::vector<Moment>& moments) const {
    return sanitizer ? join(moments) : Horizon();
  }

  const Launch& launch;
  Windows* const windows;
  const int rank;
  const int rank_count;
  std::vector<uint8_t*> arguments;
  Regions regions;
  Findings findings;
  Timeline timeline;
  std::deque<Core> cores;
  std::unique_ptr<Sanitizer> sanitizer;
  CrossCoreSync cross_core;
  HcclServer server;
  // Last, so that it stops the cores before anything that they use is destroyed.
  Scheduler scheduler;
};

}  // namespace comm_ops::sim
