#pragma once

#include "graph/utils/type_utils.h"
#include "register/tilingdata_base.h"
#include "tiling/hccl/hccl_tiling.h"
#include "tiling/matmul/matmul_tiling.h"
#include "tiling/platform/platform_ascendc.h"
