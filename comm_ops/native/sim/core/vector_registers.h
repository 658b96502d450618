// The registers that vector instructions and padded copies read and leave their results in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "sanitizer/shadow.h"
#include "sim/hooks.h"

namespace comm_ops::sim {

struct Core;

// For each mode that a kernel should not leave set, the call that set it, as long as it is.
struct ModeSetters {
  std::optional<Call> atomic, counter_mode, mask, saturating_floats, wrapping_casts, hf32;
};

// At the end of a block.
void check_modes_restored(Core& core);

struct VectorRegisters {
  // Bits of the control register. Each turns one kind of saturation off.
  static constexpr uint64_t kKeepsInfinities = uint64_t{1} << 48;
  static constexpr uint64_t kCastsWrap = uint64_t{1} << 59;

  void reset_mask() {
    mask_counts = false;
    mask[0] = mask[1] = ~uint64_t{0};
    setters.counter_mode = setters.mask = std::nullopt;
  }

  ModeSetters setters;
  bool mask_counts = false;
  uint64_t mask[2] = {~uint64_t{0}, ~uint64_t{0}};
  uint64_t control = kKeepsInfinities;
  uint8_t compare_mask[16] = {};
  std::optional<uint64_t> dequantize;
  std::optional<uint64_t> pad_value;

  uint64_t accumulator = 0;
  uint64_t extreme_and_index = 0;
  Suspects in_accumulator = 0;
  Suspects in_extreme = 0;
  uint64_t kept_count = 0;
  std::array<uint16_t, 4> merged = {};
};

}  // namespace comm_ops::sim
