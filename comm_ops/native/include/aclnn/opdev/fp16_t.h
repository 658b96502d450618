// The host's half-precision number, as examples use it to fill and check tensors.
#pragma once

#include <cstdint>
#include <type_traits>

#include "comm_ops/float16.h"

namespace op {

// CANN keeps these names of axes here, and op_api code uses them.
constexpr uint16_t DIM_0 = 0, DIM_1 = 1, DIM_2 = 2, DIM_3 = 3, DIM_4 = 4, DIM_5 = 5, DIM_6 = 6,
                   DIM_7 = 7, DIM_8 = 8, DIM_9 = 9, DIM_10 = 10, DIM_11 = 11, DIM_12 = 12,
                   DIM_13 = 13, DIM_14 = 14, DIM_15 = 15, DIM_16 = 16;

// Arithmetic and comparison go through the conversion to float.
struct fp16_t {
  uint16_t val = 0;

  fp16_t() = default;
  // As in CANN, a uint16_t is taken as the bits and any other number as the value.
  constexpr fp16_t(uint16_t bits) : val(bits) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  fp16_t(Number value) : val(comm_ops::float_to_half(static_cast<float>(value))) {}

  float toFloat() const { return comm_ops::half_to_float(val); }
  double toDouble() const { return toFloat(); }
  operator float() const { return toFloat(); }

  fp16_t operator+(fp16_t other) const { return toFloat() + other.toFloat(); }
  fp16_t operator-(fp16_t other) const { return toFloat() - other.toFloat(); }
  fp16_t operator*(fp16_t other) const { return toFloat() * other.toFloat(); }
  fp16_t operator/(fp16_t other) const { return toFloat() / other.toFloat(); }
  fp16_t& operator+=(fp16_t other) { return *this = *this + other; }
  fp16_t& operator-=(fp16_t other) { return *this = *this - other; }
  fp16_t& operator*=(fp16_t other) { return *this = *this * other; }
  fp16_t& operator/=(fp16_t other) { return *this = *this / other; }
};

// With a built-in number the result is wider. These also keep such a mix from being ambiguous.
#define COMM_OPS_MIXED_ARITHMETIC(symbol)                                         \
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>> \
  auto operator symbol(fp16_t left, Number right) {                               \
    return left.toFloat() symbol right;                                           \
  }
COMM_OPS_MIXED_ARITHMETIC(+)
COMM_OPS_MIXED_ARITHMETIC(-)
COMM_OPS_MIXED_ARITHMETIC(*)
COMM_OPS_MIXED_ARITHMETIC(/)
#undef COMM_OPS_MIXED_ARITHMETIC

}  // namespace op
