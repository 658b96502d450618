// One product and the place of its result, as values. So they can be carried out later than asked.
#pragma once

#include <vector>

#include "matmul/fixpipe.h"
#include "matmul/gemm.h"

namespace comm_ops::sim {

struct MatmulProduct {
  Factor a, b;
  int64_t rows, columns, depth;
  const void* bias;  // null for none
  ElementType bias_type;

  MatmulProduct part(const MatmulBlock& block) const;
  // Only the first slice has the bias.
  MatmulProduct slice(int64_t start, int64_t length) const;
};

struct MatmulDestination {
  Matrix matrix;
  int64_t row, column;
  MatmulAtomic atomic;
  bool relu;
  bool is_scaled;
  uint64_t quant_scalar;
  const uint64_t* quant_vector;  // from `column` on, or null
};

// Stands for L0C: int32 for integer inputs, and otherwise float.
class MatmulSums {
 public:
  // Takes the product's shape and its bias.
  void start(const MatmulProduct& product);
  void add(const MatmulProduct& product);
  void store(const MatmulDestination& to) const;

  // L0C has strips of 16 columns, whose rows are rounded up to 16.
  size_t bytes_in_l0c() const;
  void copy_to_l0c(void* memory) const;
  void copy_from_l0c(const void* memory);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

 private:
  union Sum {
    float real;
    int32_t whole;
  };

  // Calls visit(index in sums_, index in L0C).
  template <class Visit>
  void for_each_in_l0c(Visit visit) const;

  std::vector<Sum> sums_;
  int64_t rows_ = 0, columns_ = 0;
  bool is_integer_ = false;
};

void multiply_into(const MatmulProduct& product, const MatmulDestination& to);

}  // namespace comm_ops::sim
