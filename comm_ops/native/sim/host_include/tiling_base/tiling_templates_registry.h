// A checkout of ops-transformer has this header, and its include folders come after ours. An
// operator that was copied out of one often includes it only for what it brings in.
#pragma once

#if __has_include_next("tiling_base/tiling_templates_registry.h")
#include_next "tiling_base/tiling_templates_registry.h"
#else
#include "log/log.h"
#include "tiling/platform/platform_ascendc.h"
#endif
