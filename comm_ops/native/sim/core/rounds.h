// Ranks advance in rounds: each runs its cores until none can go on, then all meet. Only there do
// window writes cross and Hccl turns run. So data lands as late as it can, a run does not depend on
// the hosts' timing, and a round in which nothing can happen is a deadlock, known to all at once.
//
// The ranks of a symmetric heap need not make the same launches. One that does not use shmem meets
// nobody. Any other meets whatever launch or host call the other ranks are in. Where nothing can
// happen, the ranks that have finished leave, since their next launch may be what the rest await.
#pragma once

namespace comm_ops::sim {

struct Machine;

// True if the kernel ran to its end on all ranks.
bool run_in_rounds(Machine& machine);

}  // namespace comm_ops::sim
