// The products of the grouped operators: one for each expert, and the optional local one.
#pragma once

#include "grouped/counts.h"

namespace comm_ops::cpu {

// out = each expert's rows @ its matrix of `weights`, (L, K, N). Both are sorted by expert.
void multiply_by_expert(const char* rows, const Tensor& weights, const Counts& counts, char* out);

// mm_y = mm_x @ mm_weight, which no peer takes part in.
struct LocalProduct {
  const std::optional<Tensor>& mm_x;
  const std::optional<Tensor>& mm_weight;
  const std::optional<Tensor>& mm_y;

  // For stage one: throws unless all three are given, or none. An empty mm_y may be left out.
  void check() const;
  void run() const;
};

}  // namespace comm_ops::cpu
