// Explains a round in which nothing could happen, from this rank's side.
#pragma once

#include "core/meeting.h"

namespace comm_ops::sim {

void report_deadlock(Machine& machine, const std::vector<RankStatus>& statuses);
// For a meeting that has failed. Says where the cores wait.
void report_lost_peer(Machine& machine, const std::string& reason);

}  // namespace comm_ops::sim
