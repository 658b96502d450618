// For a kernel that runs long.
#pragma once

#include "comm_ops/error.h"

namespace comm_ops {

// Whether the wait for this thread's stream work was interrupted. The work should then throw.
COMM_OPS_API bool work_is_cancelled();

}  // namespace comm_ops
