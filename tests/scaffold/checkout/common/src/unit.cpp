#include "units/unit.h"
#include "shared_tiling.h"

int64_t shared::Unit() { return kUnit; }
