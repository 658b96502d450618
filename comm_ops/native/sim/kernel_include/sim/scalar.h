// Arithmetic helpers of the scalar unit.
#pragma once

#include "sim/vector_call.h"

// Built into CANN's compiler. Declared as the C library does, whose headers are slow to compile.
extern "C" double sqrt(double) noexcept;
extern "C" int abs(int) noexcept;
template <class T, std::enable_if_t<!std::is_same_v<T, int>, int> = 0>
constexpr T abs(T value) {
  return value < T(0) ? T(-value) : value;
}

namespace AscendC {

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

template <class From, class To, RoundMode kMode>
To ScalarCast(From value) {
  To result;
  sim::cast_scalar(kMode, &result, sim::element_type_of<To>, &value, sim::element_type_of<From>);
  return result;
}

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

template <int kBit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return __builtin_popcountll(kBit ? value : ~value);
}

template <int kBit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return __builtin_ffsll(kBit ? value : ~value) - 1;
}

inline int64_t ScalarCountLeadingZero(uint64_t value) {
  return value == 0 ? 64 : __builtin_clzll(value);
}

}  // namespace AscendC
