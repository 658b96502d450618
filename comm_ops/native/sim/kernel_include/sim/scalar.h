// Arithmetic helpers of the scalar unit.
#pragma once

#include "sim/vector_cast.h"
#include "sim/vector_layout.h"

// Built into CANN's compiler. Declared as the C library does, whose headers are slow to compile.
extern "C" double sqrt(double) noexcept;
extern "C" int abs(int) noexcept;
template <class T, std::enable_if_t<!std::is_same_v<T, int>, int> = 0>
constexpr T abs(T value) {
  return AscendC::Std::abs(value);
}
template <class T, std::enable_if_t<std::is_same_v<T, float>, int> = 0>
T sqrt(T value) {
  return __builtin_sqrtf(value);
}

constexpr uint64_t sbitset0(uint64_t bits, int64_t index) { return bits & ~(uint64_t{1} << index); }
constexpr uint64_t sbitset1(uint64_t bits, int64_t index) { return bits | uint64_t{1} << index; }
constexpr int64_t bcnt1(uint64_t bits) { return __builtin_popcountll(bits); }
constexpr int64_t bcnt0(uint64_t bits) { return bcnt1(~bits); }
constexpr int64_t sff1(uint64_t bits) { return __builtin_ffsll(bits) - 1; }
constexpr int64_t sff0(uint64_t bits) { return sff1(~bits); }
constexpr int64_t clz(uint64_t bits) { return bits == 0 ? 64 : __builtin_clzll(bits); }

namespace comm_ops::sim {

// A function that takes a pack loses to any other of its name, so a kernel may define its own.
template <class... T>
using TypeOfPair = std::enable_if_t<sizeof...(T) == 2, std::common_type_t<T...>>;

template <class A, class B>
constexpr std::common_type_t<A, B> least(A a, B b) {
  return b < a ? b : a;
}
template <class A, class B>
constexpr std::common_type_t<A, B> greatest(A a, B b) {
  return a < b ? b : a;
}

}  // namespace comm_ops::sim

template <class... T>
constexpr comm_ops::sim::TypeOfPair<T...> min(T... pair) {
  return comm_ops::sim::least(pair...);
}
template <class... T>
constexpr comm_ops::sim::TypeOfPair<T...> max(T... pair) {
  return comm_ops::sim::greatest(pair...);
}

namespace AscendC {

// Rounds the first down to a multiple of the second. In CANN it comes with Matmul's header.
#ifndef COMM_OPS_AS_CANN
template <class... T>
constexpr sim::TypeOfPair<T...> AlignDown(T... pair) {
  const sim::TypeOfPair<T...> both[] = {static_cast<sim::TypeOfPair<T...>>(pair)...};
  return both[1] == 0 ? 0 : both[0] / both[1] * both[1];
}
#endif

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

#if !defined(COMM_OPS_AS_CANN) || COMM_OPS_AS_CANN >= 900
template <class From, class To, RoundMode kMode>
To Cast(From value) {
  return ScalarCast<From, To, kMode>(value);
}
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }
#endif

inline float ToFloat(bfloat16_t value) { return value; }
// CANN has only the form above, so a half is rounded to bfloat16 on its way in.
template <class T, std::enable_if_t<std::is_same_v<T, half>, int> = 0>
float ToFloat(T value) {
  return bfloat16_t(float(value));
}
inline bfloat16_t ToBfloat16(float value) { return value; }

template <class From, class To = uint64_t>
To GetScalarBitcodeValue(From value) {
  const uint64_t bits = sim::bits_of(value);
  To result;
  __builtin_memcpy(static_cast<void*>(&result), &bits, sizeof result);
  return result;
}
template <class From>
half GetScalarBitcodeToHalf(From value) {
  return GetScalarBitcodeValue<From, half>(value);
}

template <int kBit>
int64_t GetBitCount(uint64_t value) {
  return kBit ? bcnt1(value) : bcnt0(value);
}
template <int kBit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<kBit>(value);
}

template <int kBit>
int64_t GetSFFValue(uint64_t value) {
  return kBit ? sff1(value) : sff0(value);
}
template <int kBit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<kBit>(value);
}

inline int64_t CountLeadingZero(uint64_t value) { return clz(value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return clz(value); }
// The sign bit itself does not count. All bits alike give -1.
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <class T>
struct NumericLimits {
  static_assert(sim::chip_takes<T>(sim::kAllNumbers), "NumericLimits takes numbers only");

  static constexpr T Max() {
    if constexpr (std::is_integral_v<T>) {
      return FULL_MASK >> (64 - 8 * sizeof(T) + std::is_signed_v<T>);
    } else {
      return of_floats(65504.0f, 0x1.fep127f, __FLT_MAX__);
    }
  }
  static constexpr T Lowest() {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(~Max());
    } else {
      return -Max();
    }
  }
  static constexpr T Min() {
    if constexpr (std::is_integral_v<T>) {
      return Lowest();
    } else {
      return of_floats(0x1p-14f, __FLT_MIN__, __FLT_MIN__);
    }
  }
  static constexpr T DeNormMin() { return of_floats(0x1p-24f, 0x1p-133f, __FLT_DENORM_MIN__); }
  static constexpr T Infinity() {
    return of_floats(__builtin_inff(), __builtin_inff(), __builtin_inff());
  }
  static constexpr T NegativeInfinity() { return -Infinity(); }
  static constexpr T QuietNaN() {
    return of_floats(__builtin_nanf(""), __builtin_nanf(""), __builtin_nanf(""));
  }

#define COMM_OPS_SIM_FILL_WITH(Name)                                                          \
  static void Name(const LocalTensor<T>& dst, uint32_t count, sim::Site site = sim::Site()) { \
    Duplicate(dst, Name(), count, site);                                                      \
  }
  COMM_OPS_SIM_FILL_WITH(Max)
  COMM_OPS_SIM_FILL_WITH(Lowest)
  COMM_OPS_SIM_FILL_WITH(Min)
  COMM_OPS_SIM_FILL_WITH(DeNormMin)
  COMM_OPS_SIM_FILL_WITH(Infinity)
  COMM_OPS_SIM_FILL_WITH(NegativeInfinity)
  COMM_OPS_SIM_FILL_WITH(QuietNaN)
#undef COMM_OPS_SIM_FILL_WITH

 private:
  static constexpr T of_floats(float as_half, float as_bfloat16, float as_float) {
    static_assert(!std::is_integral_v<T>, "only floating types have this limit");
    return std::is_same_v<T, half> ? as_half : std::is_same_v<T, float> ? as_float : as_bfloat16;
  }
};

}  // namespace AscendC
