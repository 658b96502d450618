#include "grouped/experts.h"

#include "matmul/product.h"

namespace comm_ops::cpu {
namespace {

Tensor matrix_of(const Tensor& weights, int64_t expert) {
  Tensor matrix = weights;
  matrix.shape = {2, {weights.shape[1], weights.shape[2]}};
  matrix.strides = {2, {weights.strides[1], weights.strides[2]}};
  matrix.offset += expert * weights.strides[0];
  return matrix;
}

}  // namespace

void multiply_by_expert(const char* rows, const Tensor& weights, const Counts& counts, char* out) {
  for (int64_t expert = 0; expert < counts.experts(); ++expert) {
    const int64_t count = counts.of_expert(expert);
    const Tensor matrix = matrix_of(weights, expert);
    const Product product(matrix, std::nullopt);
    product.multiply(rows, count, out);
    rows += count * product.in_row_bytes();
    out += count * product.out_row_bytes();
  }
}

void LocalProduct::check() const {
  if (mm_x.has_value() != mm_weight.has_value()) {
    throw RankError("mm_x and mm_weight must be given together");
  }
  if (mm_y && !mm_x) throw RankError("mm_y must be NULL without mm_x and mm_weight");
  if (!mm_y && mm_x && mm_x->shape[0] > 0 && mm_weight->shape[1] > 0) {
    throw RankError("mm_y must have room for mm_x @ mm_weight, but is NULL or empty");
  }
}

void LocalProduct::run() const {
  if (!mm_y) return;
  Product(*mm_weight, std::nullopt).multiply(bytes_of(*mm_x), mm_x->shape[0], bytes_of(*mm_y));
}

}  // namespace comm_ops::cpu
