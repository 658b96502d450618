// What makes a TCubeTiling valid. The tiling classes keep these rules, and Matmul checks them.
#pragma once

#include <string>

#include "kernel_tiling/kernel_tiling.h"

namespace comm_ops::sim {

// Bytes of one cube core's buffers.
struct CubeMemory {
  int64_t l1;
  int64_t l0a;
  int64_t l0b;
  int64_t l0c;
};

constexpr CubeMemory cube_memory(bool on_a5) {
  return {512 << 10, 64 << 10, 64 << 10, (on_a5 ? 256 : 128) << 10};
}

// Empty if the tiling is valid.
std::string broken_tiling_rule(const TCubeTiling& tiling, int64_t input_bytes, bool a_transposed,
                               bool b_transposed, const CubeMemory& memory);

}  // namespace comm_ops::sim
