#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// `a` is gathered in `turns` equal turns and then, if elements remain, a shorter one.
struct AllGatherAddTilingData {
  Mc2InitTiling mc2InitTiling;  // Hccl needs this first
  Mc2CcTiling mc2CcTiling;
  uint64_t rankElements;  // of `a`
  uint64_t turnElements;
  uint32_t turns;
  uint32_t tileElements;  // what a core adds at a time
  uint32_t ranks;
};

// Each queue has two buffers, so that copies overlap the Add.
constexpr uint8_t kAllGatherAddBuffers = 2;

// One kernel for each dtype. They are macros because CANN reads them before compiling.
#define ALL_GATHER_ADD_KEY_FLOAT16 0
#define ALL_GATHER_ADD_KEY_BFLOAT16 1
#define ALL_GATHER_ADD_KEY_FLOAT32 2
