// The structure is in a namespace, so the simulator cannot learn its layout.
#include "context.h"

namespace old_version {
struct HcclOpResParam : ContextWithTableAt<2984> {};
}  // namespace old_version

KERNEL(count) {
  if (variant == 2984) count_right_windows<old_version::HcclOpResParam>(out);
  if (variant == 3320) count_right_windows<ContextWithTableAt<3320>>(out);
}

#include "sim/context_layout.h"
