// What makes a TCubeTiling valid. The tiling classes keep these rules, and Matmul checks them.
#pragma once

#include <string>

#include "comm_ops_chip/chips.h"
#include "kernel_tiling/kernel_tiling.h"

namespace comm_ops::sim {

constexpr char kTilingRule[] = "matmul-tiling";
constexpr char kUseRule[] = "matmul-use";

// Bytes of one cube core's buffers.
struct CubeMemory {
  int64_t l1;
  int64_t l0a;
  int64_t l0b;
  int64_t l0c;
};

constexpr CubeMemory cube_memory(bool on_a5) {
  const ChipFacts& chip = chip_of_architecture(on_a5 ? 3510 : 2201);
  const auto bytes = [&](Space space) { return static_cast<int64_t>(chip.bytes_of(space)); };
  return {bytes(Space::kL1), bytes(Space::kL0a), bytes(Space::kL0b), bytes(Space::kL0c)};
}

// Empty if the tiling is valid.
std::string broken_tiling_rule(const TCubeTiling& tiling, int64_t input_bits, bool a_transposed,
                               bool b_transposed, const CubeMemory& memory);

}  // namespace comm_ops::sim
