// Finds the kernel that tiling chose, in the operator's library or by having it compiled.
#pragma once

#include "comm_ops_host/entry.h"
#include "core/launch.h"

namespace comm_ops::host {

// Fills in the task type and entry of `wanted`, unless there is no such kernel. Returns the keys
// that its combination has, as text, or null if the kernel does not compile.
using KernelFinder = const char* (*)(KernelBinary* wanted);

KernelBinary FindKernel(const Package& package, size_t combination, uint64_t key);

// By a name such as "KERNEL_TYPE_AIV_ONLY".
sim::TaskType TaskTypeNamed(const std::string& name);

}  // namespace comm_ops::host

// For this thread's calls of operators that were built without their kernels. Null ends it.
extern "C" void comm_ops_sim_set_kernel_finder(comm_ops::host::KernelFinder finder);
