// Kernels that work on cards compute `x % 0`. x86-64 faults on it, so the signal handler lets the
// kernel go on.
#pragma once

namespace comm_ops::sim {

inline constexpr char kDivisionByZero[] =
    "an integer is divided by zero, which C++ leaves undefined. Here the quotient is 0 and the "
    "remainder is the dividend";

// In a signal handler: steps over a faulting integer division, and gives it the results of aarch64,
// so that all hosts agree. False if the instruction is another, or may have overflowed instead.
bool skip_division_by_zero(void* context);

}  // namespace comm_ops::sim
