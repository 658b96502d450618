// How a transfer is cut into turns, so that one turn travels while another is computed.
// Tiling fills it in (fused_tiling.h) and the kernel reads it (fused_kernel.h).
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

namespace fused {

// Hccl allows 63 transfers in one launch.
constexpr uint32_t kMaxTurns = 63;

// Lengths count elements.
struct Turns {
  uint64_t length;
  uint64_t turn_length;  // the last turn may be shorter
  uint64_t core_length;  // one core's share of a turn
  uint32_t tile_length;  // what a core holds in UB at once
  uint32_t count;
};

}  // namespace fused
