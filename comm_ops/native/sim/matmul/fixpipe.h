// The way from the cube's sums to C: scaling, rounding to C's type, and atomic stores.
#pragma once

#include "sim/matmul_engine.h"

namespace comm_ops::sim {

// In a quantisation word, this asks for a right shift before the scale.
constexpr uint64_t kQuantShiftBit = uint64_t{1} << 36;

struct Conversion {
  ElementType type;
  MatmulAtomic atomic;
  bool relu;
  const uint64_t* quant;  // a word for each column, or null
};

void store_sums(void* to, const float* sums, int64_t count, const Conversion& conversion);
void store_sums(void* to, const int32_t* sums, int64_t count, const Conversion& conversion);

}  // namespace comm_ops::sim
