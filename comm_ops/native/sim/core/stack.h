// A core's stack holds the kernel's frames, and above them those of the simulator call that is
// running. This tells the two apart.
#pragma once

#include <csetjmp>
#include <cstdint>

namespace comm_ops::sim {

// Every kernel is called through here, which marks where its frames begin.
void call_kernel(void (*entry)(uint8_t**), uint8_t** arguments);
// For an entry that is the simulator's own. It moves the mark to the program's `caller`.
void call_kernel(void (*caller)(void (*)(), void* const*), void (*kernel)(), void* const* values);

// Whether a backtrace, innermost frame first, is of the simulator's own code or of a library
// function that it called. Safe in a signal handler.
bool runs_simulator_code(void* const* frames, int count);

// Destroys what the simulator's frames hold, and then jumps with -1. The kernel's destructors do
// not run: they would go on making Ascend C calls.
[[noreturn]] void unwind_to(sigjmp_buf& escape);

}  // namespace comm_ops::sim
