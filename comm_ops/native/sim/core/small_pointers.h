// On the chip UB starts at address 0, so kernels cast small integers to `__ubuf__` pointers. The
// host cannot have memory there. Such an access faults, and is then sent on to the core's UB.
#pragma once

#include <cstdint>

namespace comm_ops::sim {

// Whether the library of this instruction may cast a number to a `__ubuf__` pointer. In any other,
// a small address is a null pointer.
bool may_use_small_pointers(uintptr_t instruction);

// In a signal handler: adds `ub` to the register from which the faulting instruction takes its
// address. False if it has none.
bool move_base_register(void* context, uintptr_t fault, uintptr_t ub);

}  // namespace comm_ops::sim
