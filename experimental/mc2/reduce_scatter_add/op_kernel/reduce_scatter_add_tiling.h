// What tiling tells the kernel. Hccl needs its own two structures first.
#pragma once

#include "fused_turns.h"

struct ReduceScatterAddTilingData {
  Mc2InitTiling init;
  Mc2CcTiling task;
  fused::Turns turns;  // of one rank's block
  uint32_t ranks;
};
