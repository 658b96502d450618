// Turns a fault on a core's thread into a finding. Faults elsewhere go to whoever had them before.
#pragma once

#include <csignal>

namespace comm_ops::sim {

struct Core;

constexpr int kInterruptSignal = SIGXCPU;

// Call before each launch, since other libraries install handlers at any time.
void catch_crashes();
void prepare_thread_for_crashes();
// On the core's own thread, after the handler has jumped to `core.escape` with the signal.
void report_crash(Core& core, int signal);

}  // namespace comm_ops::sim
