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

namespace comm_ops::sim {

// A function that takes a pack loses to any other of its name, so a kernel may define its own.
template <class... T>
using TypeOfPair = std::enable_if_t<sizeof...(T) == 2, std::common_type_t<T...>>;

}  // namespace comm_ops::sim

template <class... T>
constexpr comm_ops::sim::TypeOfPair<T...> min(T... pair) {
  return AscendC::Std::min(pair...);
}
template <class... T>
constexpr comm_ops::sim::TypeOfPair<T...> max(T... pair) {
  return AscendC::Std::max(pair...);
}

namespace AscendC {

// Rounds the first down to a multiple of the second.
template <class... T>
constexpr sim::TypeOfPair<T...> AlignDown(T... pair) {
  const sim::TypeOfPair<T...> both[] = {static_cast<sim::TypeOfPair<T...>>(pair)...};
  return both[1] == 0 ? 0 : both[0] / both[1] * both[1];
}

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
