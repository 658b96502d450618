// x1 @ x2 for int8, exactly: by the int8 GEMM if there is one, and else by the float32 GEMM over
// stretches of K that are too short to round.
#pragma once

#include <functional>

#include "matmul/product.h"

namespace comm_ops::cpu {

class Int8Product {
 public:
  // Gets the `count` elements of a row from `column` on, while they are still in the cache.
  using Consume =
      std::function<void(int64_t row, int64_t column, const int32_t* values, size_t count)>;

  // x2 is (K, N), with contiguous rows or columns. K is below 2^17, so that int32 holds any sum.
  explicit Int8Product(const Tensor& x2);

  // x1 is (rows, K) and contiguous. Every element of the product is handed over once.
  void multiply(const int8_t* x1, int64_t rows, const Consume& consume) const;

 private:
  bool suits_int8_gemm() const;
  void multiply_directly(const int8_t* x1, int64_t first, int64_t rows,
                         const Consume& consume) const;
  void multiply_widened(const int8_t* x1, int64_t first, int64_t rows,
                        const Consume& consume) const;

  int64_t k_, n_;
  const int8_t* x2_;
  bool transposed_;  // x2's columns are contiguous
  int64_t stride_;   // between its rows, or else its columns
};

inline const Int8Passes& int8_passes() { return instruction_set_in_use().int8; }

}  // namespace comm_ops::cpu
