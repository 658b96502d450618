// Turns a fault on a core's thread into a finding. Faults elsewhere go to whoever had them before.
#pragma once

#include <csignal>
#include <string>

namespace comm_ops::sim {

struct Core;

constexpr int kInterruptSignal = SIGXCPU;

// Call before each launch, since other libraries install handlers at any time.
void catch_crashes();
void prepare_thread_for_crashes();
// On the core's own thread, after the handler has jumped to `core.escape` with the signal.
void report_crash(Core& core, int signal);
void report_own_fault(Core& core, const std::string& cause);
// Says that the simulator is at fault, and not the kernel.
std::string own_fault_message(const std::string& cause);

}  // namespace comm_ops::sim
