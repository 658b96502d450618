// The product behind the Matmul API.
#pragma once

#include "matmul/matrix.h"

namespace comm_ops::sim {

// HF32 is a float with a shorter mantissa.
struct Hf32Format {
  int mantissa_bits = 0;  // 0 leaves floats as they are
  bool ties_away = false;
};

// The part of A or B from (row, column) on. If `transposed`, the matrix holds its columns as rows.
struct Factor {
  Matrix matrix;
  bool transposed;
  int64_t row;
  int64_t column;
  Hf32Format hf32 = {};
};

// The sums of an m × n product take padded_rows(m) rows of padded_columns(n) numbers.
constexpr int64_t padded_rows(int64_t m) { return (m + 7) / 8 * 8; }
constexpr int64_t padded_columns(int64_t n) { return (n + 31) / 32 * 32; }

// sums += a × b. Each element adds its terms in order of k.
void multiply_add(const Factor& a, const Factor& b, int64_t m, int64_t n, int64_t k, float* sums);
// For int8. It is exact, but for wrapping round.
void multiply_add(const Factor& a, const Factor& b, int64_t m, int64_t n, int64_t k, int32_t* sums);

}  // namespace comm_ops::sim
