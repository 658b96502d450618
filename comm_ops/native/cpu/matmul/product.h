// The local step of every matmul operator: x1 @ x2 + bias, by the GEMM that Python registered.
#pragma once

#include "comm_ops/gemm.h"
#include "kernel.h"

namespace comm_ops::cpu {

// For stage one: throws, with the remedy, if there is no GEMM.
void require_gemm();

// False if the GEMM declines a 16-bit dtype. ACL_INT8 needs the int8 GEMM.
bool run_gemm(const CommOpsGemmArguments& job);

// The contiguous runs of a matrix.
struct Lines {
  bool are_columns;
  int64_t stride;
};
Lines lines_of(const Tensor& matrix);

class Product {
 public:
  // x2 is (K, N), with contiguous rows or columns. The bias has its dtype, or is float32.
  Product(const Tensor& x2, const std::optional<Tensor>& bias);

  // out (rows, N) = x1 (rows, K) @ x2 + bias. Both are contiguous.
  void multiply(const char* x1, int64_t rows, char* out) const;

  Product without_bias() const;

  aclDataType dtype() const { return dtype_; }
  const Tensor* bias() const { return bias_; }
  int64_t columns() const { return n_; }
  uint64_t in_row_bytes() const { return k_ * element_bytes_; }
  uint64_t out_row_bytes() const { return n_ * element_bytes_; }

 private:
  bool multiply_directly(const char* x1, int64_t rows, char* out) const;
  void multiply_widened(const char* x1, int64_t rows, char* out) const;
  void widen_lines(const char* from, int64_t stride, int64_t lines, int64_t length,
                   float* to) const;
  void fill_with_bias(int64_t rows, char* out) const;
  const float* bias_as_floats(const Scratch& space) const;

  aclDataType dtype_;
  uint64_t element_bytes_;
  int64_t k_, n_;
  const char* x2_;
  bool transposed_;  // x2's columns are contiguous
  int64_t stride_;   // between its rows, or else its columns
  const Tensor* bias_;
};

}  // namespace comm_ops::cpu
