#pragma once

#include "comm_ops_chip/chips.h"
#include "platform/platform_info.h"

namespace comm_ops::host {

// The model with so many vector cores, or else the SoC's usual one.
const sim::ChipModel& ModelOf(const char* soc, uint32_t vector_cores);

// The chip of this thread's tiling call, for the APIs that take no platform. Outside such a call
// it is the last one used, or the process's.
fe::PlatFormInfos& ActiveChip();

}  // namespace comm_ops::host
