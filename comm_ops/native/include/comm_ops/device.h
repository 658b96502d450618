// What kernels may ask about the device they run on.
#pragma once

#include <optional>
#include <string>

#include "comm_ops/error.h"

namespace comm_ops {

// As given to commOpsSetSoc or in COMM_OPS_SOC and COMM_OPS_CORES. Otherwise "" and 0, which
// leave the choice to the operator's package.
COMM_OPS_API std::string soc_name();
COMM_OPS_API uint32_t vector_core_count();

// This thread's device, or -1. A stream's work runs on the stream's device.
COMM_OPS_API int32_t current_device();

// How long a wait may see no progress; 0 is for ever.
COMM_OPS_API double timeout_seconds();
// A long kernel calls this now and then, so that peers and supervisors see it is slow, not hung.
COMM_OPS_API void note_progress();

struct Allocation {
  char* start;
  uint64_t bytes;  // as asked of aclrtMalloc
};
// The live aclrtMalloc block that holds `address`.
COMM_OPS_API std::optional<Allocation> find_allocation(const void* address);

}  // namespace comm_ops
