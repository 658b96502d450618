// The chip's sizes, from a tiling or tiling-parse context.
#pragma once

#include "op_common/log/log.h"
#include "tiling/platform/platform_ascendc.h"

namespace Ops::Base {

template <typename Context>
uint32_t GetAivCoreNum(const Context* context) {
  return platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv();
}

template <typename Context>
uint32_t GetAicCoreNum(const Context* context) {
  return platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAic();
}

template <typename Context>
uint32_t GetUbSize(const Context* context) {
  uint64_t bytes = 0;
  platform_ascendc::PlatformAscendC(context->GetPlatformInfo())
      .GetCoreMemSize(platform_ascendc::CoreMemType::UB, bytes);
  return bytes;
}

template <typename Context>
uint32_t GetWorkspaceSize(const Context* context) {
  return platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetLibApiWorkSpaceSize();
}

// CANN gives these for every chip.
#define COMM_OPS_CHIP_CONSTANT(name, value) \
  template <typename Context>               \
  uint32_t name(const Context*) {           \
    return value;                           \
  }
COMM_OPS_CHIP_CONSTANT(GetUbBlockSize, 32)
COMM_OPS_CHIP_CONSTANT(GetVRegSize, 256)
COMM_OPS_CHIP_CONSTANT(GetCacheLineSize, 256)
COMM_OPS_CHIP_CONSTANT(GetSectorCacheLineSize, 128)
COMM_OPS_CHIP_CONSTANT(GetNddmaDcacheSize, 8192)
COMM_OPS_CHIP_CONSTANT(GetSimtMaxThreadNum, 2048)
COMM_OPS_CHIP_CONSTANT(GetSimtMaxDCacheSize, 131072)
#undef COMM_OPS_CHIP_CONSTANT

}  // namespace Ops::Base
