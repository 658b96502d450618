// The 16-bit floats, which GCC 10 lacks, and the names of element types.
#pragma once

#include <type_traits>

#include "sim/hooks.h"

namespace comm_ops::sim {

// Converts by arithmetic rather than by bit tricks, because kernels write `constexpr half`.
template <int kExponentBits>
struct Float16 {
  Float16() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  constexpr Float16(T value) : bits(encode(static_cast<double>(value))) {}
  Float16(const Float16&) = default;
  Float16& operator=(const Float16&) = default;
  // These two make a load or store through a pointer one of `bits`, which the instrumentation sees.
  // The type stays trivially copyable.
  template <class = void>
  constexpr Float16(Float16& other) : bits(other.bits) {}
  template <class = void>
  constexpr Float16& operator=(Float16&& other) {
    bits = other.bits;
    return *this;
  }
  template <int kOther, std::enable_if_t<kOther != kExponentBits, int> = 0>
  explicit constexpr Float16(Float16<kOther> other) : Float16(static_cast<float>(other)) {}

  constexpr operator float() const {
    const int exponent = (bits & kInfinity) >> kFractionBits;
    const int fraction = bits & (kUnit - 1);
    float magnitude = fraction == 0 ? __builtin_inff() : __builtin_nanf("");
    if ((bits & kInfinity) != kInfinity) {
      magnitude = exponent == 0 ? __builtin_ldexpf(fraction, kLeastPower)
                                : __builtin_ldexpf(kUnit + fraction, kLeastPower + exponent - 1);
    }
    return bits >> 15 ? -magnitude : magnitude;
  }

  constexpr Float16 operator-() const { return -static_cast<float>(*this); }
  constexpr Float16& operator+=(float other) { return *this = *this + other; }
  constexpr Float16& operator-=(float other) { return *this = *this - other; }
  constexpr Float16& operator*=(float other) { return *this = *this * other; }
  constexpr Float16& operator/=(float other) { return *this = *this / other; }

  uint16_t bits;

  static constexpr int kFractionBits = 15 - kExponentBits;
  static constexpr int kUnit = 1 << kFractionBits;
  static constexpr int kInfinity = 0x7fff & ~(kUnit - 1);
  // The smallest subnormal is 2 to this power.
  static constexpr int kLeastPower = 2 - (1 << (kExponentBits - 1)) - kFractionBits;

 private:
  static constexpr uint16_t encode(double value) {
    if (value != value) return kInfinity | kUnit / 2;
    const int sign = __builtin_copysign(1.0, value) < 0 ? 0x8000 : 0;
    if (__builtin_fabs(value) > 1e39) return sign | kInfinity;
    double units = __builtin_ldexp(__builtin_fabs(value), -kLeastPower);
    int code = 0;
    for (; units >= 2 * kUnit; units /= 2) code += kUnit;
    const int whole = static_cast<int>(units);
    code += whole + (units - whole > 0.5 || (units - whole == 0.5 && whole % 2 == 1));
    return sign | (code < kInfinity ? code : kInfinity);
  }
};

using Half = Float16<5>;
using Bfloat16 = Float16<8>;

template <class T>
constexpr ElementType element_type() {
  if constexpr (std::is_same_v<T, Half>) {
    return ElementType::kHalf;
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    return ElementType::kBfloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return ElementType::kFloat;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<ElementType>(2 * __builtin_ctz(sizeof(T)) + std::is_unsigned_v<T>);
  } else {
    return ElementType::kOther;
  }
}

template <class T>
constexpr ElementType element_type_of = element_type<std::remove_cv_t<T>>();

// Sets of element types, as bit masks.
template <class... T>
constexpr unsigned kTypes = (0u | ... | (1u << static_cast<int>(element_type_of<T>)));

constexpr unsigned kHalfAndFloat = kTypes<Half, float>;
constexpr unsigned kArithmeticTypes = kHalfAndFloat | kTypes<int16_t, int32_t>;
constexpr unsigned kIntegers16And32 = kTypes<int16_t, uint16_t, int32_t, uint32_t>;
constexpr unsigned kIntegers = kIntegers16And32 | kTypes<int8_t, uint8_t, int64_t, uint64_t>;
constexpr unsigned kTypes16And32 = kIntegers16And32 | kHalfAndFloat | kTypes<Bfloat16>;
constexpr unsigned kAllNumbers = kIntegers | kTypes16And32;

}  // namespace comm_ops::sim
