// What tiling tells the kernel. Hccl needs its own two structures first.
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// A tile has at most this many rows and columns. Two of them fill L0A, L0B and L0C.
constexpr uint32_t kCubeTile = 128;
constexpr uint32_t kCubeMaxTurns = 4;

// Each rank gets one block of the product's rows. A turn sends some rows of every block.
struct CubeMatmulTilingData {
  Mc2InitTiling init;
  Mc2CcTiling task;
  uint64_t m;
  uint64_t k;
  uint64_t n;
  uint64_t turnRows;  // of each block; the last turn may have fewer
  uint32_t ranks;
  uint32_t hasBias;
};
