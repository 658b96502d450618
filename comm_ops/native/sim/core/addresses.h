#pragma once

#include "core/core.h"

namespace comm_ops::sim {

// The buffer that a plain pointer into UB must have come from: one whose address the kernel has
// taken. Null if it may lead anywhere.
LocalBuffer* buffer_reached_at(Core& core, const uint8_t* pointer);

}  // namespace comm_ops::sim
