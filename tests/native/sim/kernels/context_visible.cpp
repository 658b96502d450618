// The structure is global, so the simulator learns its layout.
#include "context.h"

struct HcclOpResParam : ContextWithTableAt<2984> {};

KERNEL(count) { count_right_windows<HcclOpResParam>(out); }

#include "sim/context_layout.h"
