// The tiling data of the tiled matmul operators.
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// The rows of x1 travel in `turns` equal turns and then, if rows remain, a shorter one.
struct TiledMatmulTilingData {
  Mc2InitTiling mc2InitTiling;  // Hccl needs this first
  Mc2CcTiling mc2CcTiling;
  TCubeTiling cube;  // of one full turn; unset if N is 0
  uint64_t m;
  uint64_t k;
  uint64_t n;
  uint64_t turnRows;
  uint32_t turns;
  uint32_t ranks;
  uint32_t gathersInWorkspace;
};
