// HF32, the shorter float that the Cube can multiply in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace comm_ops::sim {

// Rounds to the nearest number with that mantissa. Ties go to even, or away from zero.
inline void round_to_hf32(float* values, size_t count, bool ties_away, int mantissa_bits = 11) {
  const uint32_t step = 1 << (23 - mantissa_bits);
  for (size_t i = 0; i < count; ++i) {
    if (values[i] != values[i]) continue;
    uint32_t bits;
    std::memcpy(&bits, values + i, sizeof bits);
    bits += step / 2 - (ties_away || bits & step ? 0 : 1);
    bits &= ~(step - 1);
    std::memcpy(values + i, &bits, sizeof bits);
  }
}

}  // namespace comm_ops::sim
