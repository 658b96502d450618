// Turns a fault on the thread of a core or of its launch into a finding. Faults elsewhere go to
// whoever had them before.
#pragma once

#include <csetjmp>
#include <csignal>
#include <exception>
#include <string>

namespace comm_ops::sim {

struct Core;

constexpr int kInterruptSignal = SIGXCPU;

void prepare_thread_for_crashes();
// On the core's own thread, after the handler has jumped to `core.escape` with the signal.
void report_crash(Core& core, int signal);
void report_own_fault(Core& core, const std::string& cause);
// While it lives, a crash of the simulator's code on this thread jumps to `escape`, with the
// signal.
struct LauncherEscape {
  LauncherEscape();
  ~LauncherEscape();

  sigjmp_buf escape;
};

std::string cause_of(const std::exception& error);
// Says that the simulator is at fault, and not the kernel.
std::string own_fault_message(const std::string& cause);

}  // namespace comm_ops::sim
