// The registers that shape a 3D LoadData.
#pragma once

#include <cstdint>
#include <optional>

namespace comm_ops::sim {

// Each holds the bits that its intrinsic takes.
struct LoadRegisters {
  std::optional<uint64_t> feature_maps[2];  // for the left and the right operand
  uint64_t padding = 0;
  uint64_t repeat = 1 << 16;
  uint64_t boundary = 0;
};

}  // namespace comm_ops::sim
