// Kernels compute `x % 0` where they will not use the result, and CANN's optimiser then drops it.
// Here it is carried out. x86-64 faults on it, so the signal handler lets the kernel go on.
#pragma once

namespace comm_ops::sim {

// In a signal handler: steps over a faulting integer division, and gives it a poisoned quotient
// and remainder. False if the instruction is another, or may have overflowed instead.
bool skip_division_by_zero(void* context);

}  // namespace comm_ops::sim
