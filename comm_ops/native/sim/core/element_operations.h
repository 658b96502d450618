// What each element-wise operation computes: in float for the floating types, in 64 bits for
// integers.
#pragma once

#include "sim/vector_call.h"

namespace comm_ops::sim {

template <class Number>
struct Chunk {
  static constexpr size_t kMostElements = 256;

  Number a[kMostElements];
  Number b[kMostElements];
  Number result[kMostElements];  // starts as the destination, if the operation reads that
  size_t length;
  bool is_uint64;
};

struct Formula {
  // Null if the operation does not take that kind of element.
  void (*on_floats)(Chunk<float>&);
  void (*on_integers)(Chunk<int64_t>&);
  bool reads_target = false;
};

Formula formula_of(Operation operation);

}  // namespace comm_ops::sim
