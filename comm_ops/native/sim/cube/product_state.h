// What Mmad and Fixpipe share: the shape of L0C, their registers, and checks of their operands.
#pragma once

#include "core/instruction.h"
#include "cube/unit_flags.h"
#include "sim/cube_results.h"

namespace comm_ops::sim {

// L0C holds strips of 16 columns of 4 bytes. Sixteen rows of a strip are a fractal.
constexpr size_t kFractalSide = 16;
constexpr size_t kSumBytes = 4;
constexpr size_t kStripRowBytes = kFractalSide * kSumBytes;
constexpr size_t kSumFractalBytes = kFractalSide * kStripRowBytes;

// A register has no value until the block sets it.
struct ProductState {
  std::optional<NdMatrices> nd_matrices;
  std::optional<uint64_t> scalar_scale;
  std::optional<uint32_t> scales_address;  // in the fixpipe buffer
  UnitFlags unit_flags;
  bool last_product_was_small = false;
  // Two bits for each byte of L0B, once LoadDataWithSparse has run.
  std::vector<uint8_t> sparse_indices;
};

ProductState& product_state(Core& core);

// For each row, column or element, the call that read the unwritten bytes which it comes from.
using GarbageOrigins = std::vector<std::optional<Call>>;

// Stops the kernel unless the operand lies in `space`.
void require_operand_in(Core& core, const Call& call, const char* role, const View& view,
                        Space space);

}  // namespace comm_ops::sim
