// Where a program started by `comm-ops debug` waits for gdb to attach. A process that calls its
// operators from Python waits in devices/debugger_gate.py instead, which describes the folder.
#pragma once

namespace comm_ops::sim {

// Call it before a launch. `rank` counts only if no launcher has given the process one.
void wait_for_debugger(int rank);

}  // namespace comm_ops::sim
