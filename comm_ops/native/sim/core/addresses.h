// Plain pointers into UB.
//
// Each buffer hands out its addresses in a mirror of UB of its own, a multiple of 2 to the 40 bytes
// away. A pointer so tells which buffer it came from, and its low bits are still the chip's.
#pragma once

#include "core/core.h"

namespace comm_ops::sim {

// Whether the address has come from a pointer into UB, also if it has left UB.
bool points_near_ub(const Core& core, uintptr_t address);
// The address in UB itself, for one that may be in a mirror.
uint8_t* without_mirror(const Core& core, uint8_t* pointer);

}  // namespace comm_ops::sim
