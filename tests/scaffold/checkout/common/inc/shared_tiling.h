#pragma once

#include "register/tilingdata_base.h"

namespace optiling {

// Another operator's class. The kernel of `scaled` has a structure of the same name.
BEGIN_TILING_DATA_DEF(Affine)
TILING_DATA_FIELD_DEF(int32_t, unrelated);
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(AffineOp, Affine)

}  // namespace optiling

namespace shared {

int64_t Offset();
int64_t Unit();
void NeverDefined();

}  // namespace shared
