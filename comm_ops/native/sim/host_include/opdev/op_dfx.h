// Marks for CANN's profiler and call cache. Ours times both stages in the generated entry.
#pragma once

#include "opdev/op_executor.h"

// As in CANN, each is a whole statement, so the semicolon after it may be left out.
#define L0_DFX(...) static_cast<void>(0);
#define L2_DFX_PHASE_1(...) static_cast<void>(0);
#define L2_DFX_PHASE_1_WITHOUT_CACHE(...) static_cast<void>(0);
#define L2_DFX_PHASE_2(...) static_cast<void>(0);
