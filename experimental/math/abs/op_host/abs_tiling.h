#pragma once

#include "register/tilingdata_base.h"

namespace optiling {

// CANN's build makes the kernel's plain AbsTilingData from this.
BEGIN_TILING_DATA_DEF(AbsTilingData)
TILING_DATA_FIELD_DEF(uint64_t, elements);
TILING_DATA_FIELD_DEF(uint32_t, tileElements);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(Abs, AbsTilingData)

}  // namespace optiling
