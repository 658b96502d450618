#pragma once

#include "graph/utils/type_utils.h"
#include "register/tilingdata_base.h"
#include "tiling/hccl/hccl_tiling.h"
#include "tiling/high_level/normalization.h"
#include "tiling/high_level/rearranging.h"
#include "tiling/high_level/scratch_sizes.h"
#include "tiling/high_level/softmax.h"
#include "tiling/matmul/matmul_tiling.h"
#include "tiling/platform/platform_ascendc.h"

// A source that launches kernels has these from the kernel's headers.
#ifndef COMM_OPS_DIRECT_LAUNCH
namespace AscendC {

constexpr uint32_t ONE_BLK_SIZE = 32;  // bytes
constexpr uint32_t BLOCK_CUBE = 16;    // rows of a cube core's block

}  // namespace AscendC
#endif
