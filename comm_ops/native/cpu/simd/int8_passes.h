// The vectorised loops around an int8 matrix product.
#pragma once

#include <cstddef>
#include <cstdint>

namespace comm_ops::cpu {

// out = (product + bias) * scales * row_scale + addend. The first sum is exact; the rest is in
// float32, in that order, and is rounded to the element once. What is null is left out.
struct Dequantise {
  size_t count;
  const int32_t* product;
  const int32_t* bias;
  const float* scales;
  float row_scale;
  const void* addend;
  void* out;
};

struct Int8Passes {
  // `lines` runs of `length`, which start `stride` apart, to adjacent runs.
  void (*widen)(const int8_t* from, size_t stride, float* to, size_t lines, size_t length);
  // total = whole, or total += whole, for floats that hold integers.
  void (*accumulate)(const float* whole, int32_t* total, size_t count, bool is_first);
  void (*dequantise[2])(const Dequantise&);  // by Element: float16 and bfloat16
};

}  // namespace comm_ops::cpu
