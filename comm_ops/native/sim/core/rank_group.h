// One of a launch's communicators, as this rank's chip sees it: some of the job's ranks, with
// windows and an Hccl server of their own.
#pragma once

#include "core/hccl_server.h"
#include "core/job.h"
#include "core/window_traffic.h"
#include "core/windows.h"

namespace comm_ops::sim {

struct RankGroup {
  RankGroup(Machine& machine, int index, Job::Link& link, Windows& windows)
      : index(index),
        members(link.members),
        link(link),
        windows(windows),
        traffic(machine, *this),
        server(machine, *this) {}

  int rank() const { return windows.rank(); }
  int size() const { return windows.rank_count(); }
  comm_ops::Call& peers() { return link.peers(); }

  const int index;
  const std::vector<int>& members;  // their numbers in the job
  Job::Link& link;
  Windows& windows;
  WindowTraffic traffic;
  HcclServer server;
  // For a peer's write to a block of the symmetric heap that this rank has freed.
  const Region freed = {"freed symmetric memory", 0, 0, Role::kInOut, this};
};

}  // namespace comm_ops::sim
