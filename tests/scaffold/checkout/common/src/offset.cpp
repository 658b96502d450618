#include "shared_tiling.h"

int64_t shared::Offset() { return 7 * Unit(); }

void UsedOnlyByOtherOperators() { shared::NeverDefined(); }
