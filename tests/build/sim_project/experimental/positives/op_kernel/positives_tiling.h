#pragma once

#include <cstdint>

struct PositivesTiling {
  int64_t count;
  int64_t extra;  // added to the length that the kernel reports; below 0, it reports none
};
