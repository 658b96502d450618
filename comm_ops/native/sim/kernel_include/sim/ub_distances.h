// For a kernel that subtracts or compares the addresses of two tensors.
#pragma once

namespace comm_ops::sim {

// From now on, this block's addresses in UB lie as far apart as on the chip, in all 64 bits. A
// pointer then no longer tells which buffer it came from.
__attribute__((visibility("default"))) void keep_ub_distances();

}  // namespace comm_ops::sim
