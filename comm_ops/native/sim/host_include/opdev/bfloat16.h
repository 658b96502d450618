// The host's bfloat16 number.
#pragma once

#include <type_traits>

#include "comm_ops/float16.h"

namespace op {

// Arithmetic and comparison go through the conversion to float.
struct bfloat16 {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }

  bfloat16() = default;
  constexpr bfloat16(uint16_t bits, from_bits_t) : value(bits) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  bfloat16(Number number) : value(comm_ops::float_to_bfloat16(static_cast<float>(number))) {}
  operator float() const { return comm_ops::bfloat16_to_float(value); }

  static bfloat16 round_to_bfloat16(float number) { return number; }
  static constexpr bfloat16 epsilon() { return {0x3c00, from_bits()}; }
  static constexpr bfloat16 highest() { return {0x7f7f, from_bits()}; }
  static constexpr bfloat16 lowest() { return {0xff7f, from_bits()}; }
  static constexpr bfloat16 min_positive_normal() { return {0x0080, from_bits()}; }

  uint16_t value = 0;
};

}  // namespace op
