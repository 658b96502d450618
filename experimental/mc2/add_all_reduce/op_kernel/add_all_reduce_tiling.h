// What tiling tells the kernel. Hccl needs its own two structures first.
#pragma once

#include "fused_turns.h"

struct AddAllReduceTilingData {
  Mc2InitTiling init;
  Mc2CcTiling task;
  fused::Turns turns;
};
