// What an OpDef asks to be done to its outputs before and after the kernel.
#pragma once

#include "host/arguments.h"

namespace comm_ops::host {

// What the output is filled with before the launch, if anything. `need_atomic` is what tiling gave
// to SetNeedAtomic.
std::optional<ops::ScalarVar> InitialValue(const ops::OpParamDef& output, size_t combination,
                                           std::optional<bool> need_atomic);

// The kernel's extra argument, in which it writes the shapes of the outputs that have
// OutputShapeDependOnCompute. Empty if there are none.
std::vector<uint64_t> NewShapeRecords(const Arguments& arguments);
// Gives the caller's aclTensors those shapes. Throws Error for one that cannot be right.
void ApplyShapeRecords(const std::vector<uint64_t>& records, const Arguments& arguments);

}  // namespace comm_ops::host
