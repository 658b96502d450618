#pragma once

#include "log/log.h"
#include "tiling/platform/platform_ascendc.h"
