// Explains a round in which nothing could happen, from this rank's side.
#pragma once

#include "core/meeting.h"

namespace comm_ops::sim {

void report_deadlock(Machine& machine, const std::vector<RankStatus>& statuses);

}  // namespace comm_ops::sim
