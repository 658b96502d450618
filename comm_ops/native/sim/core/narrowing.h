// Findings about counts that are too large for the chip. `checked` is in sim/narrow.h.
#pragma once

#include "core/core.h"
#include "sim/narrow.h"

namespace comm_ops::sim {

// For a number whose type has more bits than the instruction.
void check_12_bits(const Call& call, const char* name, size_t value);

// Whether the tensor lies in a buffer that goes on for this many bytes.
bool has_room(const View& view, size_t bytes);

// A cast in the kernel leaves no trace but the 0 that it made of 256 or 65536.
void suspect_cast_to_zero(const Call& call, const char* name, const Count& count);

}  // namespace comm_ops::sim
