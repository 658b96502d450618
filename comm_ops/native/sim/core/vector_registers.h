// The registers that vector instructions and padded copies read and leave their results in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace comm_ops::sim {

struct VectorRegisters {
  // Bits of the control register. Each turns one kind of saturation off.
  static constexpr uint64_t kKeepsInfinities = uint64_t{1} << 48;
  static constexpr uint64_t kCastsWrap = uint64_t{1} << 59;

  bool mask_counts = false;
  uint64_t mask[2] = {~uint64_t{0}, ~uint64_t{0}};
  uint64_t control = kKeepsInfinities;
  uint8_t compare_mask[16] = {};
  uint64_t dequantize = 0x3c00;  // the half 1
  std::optional<uint64_t> pad_value;

  uint64_t accumulator = 0;
  uint64_t extreme_and_index = 0;
  uint64_t kept_count = 0;
  std::array<uint16_t, 4> merged = {};
};

}  // namespace comm_ops::sim
