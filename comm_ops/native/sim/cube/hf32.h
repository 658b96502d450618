// HF32, the shorter float that the Cube can multiply in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace comm_ops::sim {

// Rounds to the nearest number with 11 bits of mantissa. Ties go to even, or away from zero.
inline void round_to_hf32(float* values, size_t count, bool ties_away) {
  constexpr uint32_t kStep = 1 << 12;
  for (size_t i = 0; i < count; ++i) {
    if (values[i] != values[i]) continue;
    uint32_t bits;
    std::memcpy(&bits, values + i, sizeof bits);
    bits += kStep / 2 - (ties_away || bits & kStep ? 0 : 1);
    bits &= ~(kStep - 1);
    std::memcpy(values + i, &bits, sizeof bits);
  }
}

}  // namespace comm_ops::sim
