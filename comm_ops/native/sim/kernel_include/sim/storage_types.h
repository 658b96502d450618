// Element types that kernels can name and copy, but not compute with: int4, the 8-bit floats and
// complex numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "sim/numbers.h"

namespace comm_ops::sim {

// Tensors hold two to a byte, the first in the low half.
struct Int4 {
  Int4() = default;
  constexpr Int4(int value) : bits(value & 15) {}
  constexpr operator int() const { return ((bits & 15) ^ 8) - 8; }

  uint8_t bits;
};

enum class Float8Format { kE4M3, kE5M2, kE8M0, kHiFloat };

template <Float8Format>
struct Float8 {
  Float8() = default;
  // Takes a literal 0, which kernels write as a padding value, and no other number.
  constexpr Float8(std::nullptr_t) : bits(0) {}

  uint8_t bits;
};

template <class Part>
struct Complex {
  Complex() = default;
  constexpr Complex(Part real, Part imag = 0) : real(real), imag(imag) {}

  Part real;
  Part imag;
};

template <class T>
constexpr unsigned kElementsPerUnit = std::is_same_v<std::remove_cv_t<T>, Int4> ? 2 : 1;

template <class T>
constexpr uint64_t bytes_of(uint64_t elements) {
  return elements * sizeof(T) / kElementsPerUnit<T>;
}

template <class T>
constexpr uint64_t elements_in(uint64_t bytes) {
  return bytes * kElementsPerUnit<T> / sizeof(T);
}

template <class T>
constexpr T* advanced(T* data, uint64_t elements) {
  return data + elements / kElementsPerUnit<T>;
}

}  // namespace comm_ops::sim

using int4b_t = comm_ops::sim::Int4;
using fp8_e4m3fn_t = comm_ops::sim::Float8<comm_ops::sim::Float8Format::kE4M3>;
using fp8_e5m2_t = comm_ops::sim::Float8<comm_ops::sim::Float8Format::kE5M2>;
using fp8_e8m0_t = comm_ops::sim::Float8<comm_ops::sim::Float8Format::kE8M0>;
using hifloat8_t = comm_ops::sim::Float8<comm_ops::sim::Float8Format::kHiFloat>;
#if !defined(__NPU_ARCH__) || __NPU_ARCH__ != 3510
// These chips only move pairs of 4-bit floats, as bytes.
using fp4x2_e2m1_t = uint8_t;
using fp4x2_e1m2_t = uint8_t;
#endif
using complex32 = comm_ops::sim::Complex<comm_ops::sim::Half>;
using complex64 = comm_ops::sim::Complex<float>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;

namespace AscendC {
using ::complex32;
using ::complex64;
using ::fp8_e4m3fn_t;
using ::fp8_e5m2_t;
using ::fp8_e8m0_t;
using ::hifloat8_t;
using ::int4b_t;
}  // namespace AscendC
