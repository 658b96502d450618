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

struct Timeout {
  double seconds;       // 0 is for ever
  std::string setting;  // where that comes from, as messages say it

  // Ends the message of a wait that timed out.
  std::string origin() const { return "; the limit is " + setting; }
};
// commOpsSetTimeout's, or else HCCL_EXEC_TIMEOUT, the communicator's own, or the default.
Timeout timeout_in_force(const std::optional<Timeout>& of_communicator);
// Throws for a bad value, and turns infinity into 0.
double checked_timeout(double seconds);

// Moves the counter that commOpsProgress reads. Unlike note_progress(), peers do not see it.
void count_progress();

}  // namespace comm_ops
