#pragma once

#include <cstdint>

struct WeighTiling {
  int64_t weights[4];
  int64_t elements[4];
  bool has_shapes;
};
