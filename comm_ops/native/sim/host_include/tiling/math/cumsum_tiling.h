#pragma once

#include "graph/tensor.h"

namespace AscendC {

// The bytes of UB that CumSum needs on a card. As in CANN, both results stay as they are unless the
// shape has two dimensions, the elements have 2 or 4 bytes, and a row is a multiple of 32 bytes.
void GetCumSumMaxMinTmpSize(const ge::Shape& srcShape, uint32_t typeSize, bool isLastAxis,
                            bool isReuseSource, uint32_t& maxValue, uint32_t& minValue);

}  // namespace AscendC
