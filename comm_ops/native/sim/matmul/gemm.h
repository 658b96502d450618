// The float32 product behind the Matmul API.
#pragma once

#include "sim/hooks.h"

namespace comm_ops::sim {

// A matrix as it lies in memory. If `transposed`, each of its Rows is a column.
struct Matrix {
  Rows rows;
  ElementType type;
  bool transposed;
};

constexpr size_t bytes_of(ElementType type) { return type == ElementType::kFloat ? 4 : 2; }

// The sums of an m × n product take padded_rows(m) rows of padded_columns(n) floats.
constexpr int64_t padded_rows(int64_t m) { return (m + 7) / 8 * 8; }
constexpr int64_t padded_columns(int64_t n) { return (n + 31) / 32 * 32; }

// sums += a × b. Each element adds its terms in order of k.
void multiply_add(const Matrix& a, const Matrix& b, int64_t m, int64_t n, int64_t k, float* sums);

}  // namespace comm_ops::sim
