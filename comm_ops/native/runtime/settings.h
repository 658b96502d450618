// The process's settings, from the environment and from extensions.h.
#pragma once

#include "comm_ops/device.h"

namespace comm_ops {

bool simulating();
// COMM_OPS_DEBUGGER is set: some rank may sit at a breakpoint, so nothing has a deadline.
bool debugging();
// HCCL_BUFFSIZE and HCCL_CONNECT_TIMEOUT.
uint64_t configured_window_bytes();
double connect_timeout_seconds();

// Moves the counter that commOpsProgress reads. Unlike note_progress(), peers do not see it.
void count_progress();

}  // namespace comm_ops
