// Ranks advance in rounds: each runs its cores until none can go on, then all meet. Only there do
// window writes cross and Hccl turns run. So data lands as late as it can, a run does not depend on
// the hosts' timing, and a round in which nothing can happen is a deadlock, known to all at once.
#pragma once

namespace comm_ops::sim {

struct Machine;

// True if the kernel ran to its end on all ranks.
bool run_in_rounds(Machine& machine);

}  // namespace comm_ops::sim
