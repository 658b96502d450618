// ascend910b's Hccl server keeps to one communicator until that is destroyed.
#pragma once

#include "comm_ops/communicator.h"

namespace comm_ops::host {

// Notes that a kernel on `device` is given `communicator`. Warns, once for each, if the device's
// server would still be bound to another.
void UseOnAscend910b(int device, const std::shared_ptr<Communicator>& communicator);

}  // namespace comm_ops::host
