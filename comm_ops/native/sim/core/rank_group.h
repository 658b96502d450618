// One of a launch's communicators, as this rank's chip sees it: some of the job's ranks, with
// windows and an Hccl server of their own.
#pragma once

#include "core/hccl_server.h"
#include "core/job.h"
#include "core/window_traffic.h"
#include "core/windows.h"

namespace comm_ops::sim {

struct RankGroup {
  RankGroup(Machine& machine, int index, Job::Link& link, const Chip& chip)
      : index(index),
        members(link.members),
        peers(link.peers),
        windows(Windows::of(link.communicator, chip)),
        traffic(machine, *this),
        server(machine, *this) {}

  int rank() const { return windows.rank(); }
  int size() const { return windows.rank_count(); }

  const int index;
  const std::vector<int>& members;  // their numbers in the job
  comm_ops::Call& peers;
  Windows& windows;
  WindowTraffic traffic;
  HcclServer server;
};

}  // namespace comm_ops::sim
