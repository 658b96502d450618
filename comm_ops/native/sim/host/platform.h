#pragma once

#include "platform/platform_info.h"

namespace comm_ops::host {

// The chip of this thread's tiling call, for the APIs that take no platform. Outside such a call
// it is the last one used, or an Ascend910B1.
fe::PlatFormInfos& ActiveChip();

}  // namespace comm_ops::host
