// One meeting of all the job's ranks: each learns how the others stand, and what they wrote.
#pragma once

#include <string>
#include <vector>

#include "core/hccl_turn.h"
#include "sanitizer/clock.h"

namespace comm_ops::sim {

struct Machine;
struct RankGroup;

struct RankStatus {
  struct InGroup {
    bool has_news;  // it changed a window, or waits for the bytes of one
    bool awaits_server;
    bool has_turn;
    bool has_batch;
    TurnShape next_turn;
  };

  bool failed;
  bool finished;
  bool polls_with_hope;
  bool uses_windows;
  size_t failure_bytes;
  InGroup groups[kMostGroups];
};

class Meeting {
 public:
  // Collective, as are the two functions that follow.
  explicit Meeting(Machine& machine);
  // If a rank has failed, tells the others why and returns true.
  bool spread_failure();
  // Applies the window writes of the group's members. Returns what their Hccl servers know, which a
  // turn passes on to all.
  Horizon exchange_packets(RankGroup& group);

  // By number in the job.
  const std::vector<RankStatus>& statuses() const { return statuses_; }

 private:
  Machine& machine_;
  std::string failure_;
  std::vector<RankStatus> statuses_;
};

}  // namespace comm_ops::sim
