// The library tiling structures that host code fills in and kernels read. Layouts are CANN's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel_tiling/high_level_tilings.h"

namespace AscendC::tiling {

struct alignas(8) Mc2InitTiling {
  uint32_t version;
  uint32_t mc2HcommCnt;
  uint32_t offset[8];  // of each Mc2CcTiling, from this structure
  uint8_t debugMode;
  uint8_t preparePosition;
  uint16_t queueNum;
  uint16_t commBlockNum;
  uint8_t devType;
  char reserved[17];
};
static_assert(sizeof(Mc2InitTiling) == 64);

struct alignas(8) Mc2CcTiling {
  uint8_t skipLocalRankCopy;
  uint8_t skipBufferWindowCopy;
  uint8_t stepSize;
  uint8_t version;
  char reserved[9];
  uint8_t commEngine;
  uint8_t srcDataType;
  uint8_t dstDataType;
  char groupName[128];
  char algConfig[128];
  uint32_t opType;
  uint32_t reduceType;
  char reserved2[232];
};
static_assert(sizeof(Mc2CcTiling) == 512);

// One list serves this structure and the host's class with setters, optiling::TCubeTiling.
// clang-format off
#define COMM_OPS_CUBE_TILING_FIELDS(X)                                                            \
  X(usedCoreNum) X(M) X(N) X(Ka) X(Kb) X(singleCoreM) X(singleCoreN) X(singleCoreK)               \
  X(baseM) X(baseN) X(baseK) X(depthA1) X(depthB1) X(stepM) X(stepN) X(isBias) X(transLength)     \
  X(iterateOrder) X(shareMode) X(shareL1Size) X(shareL0CSize) X(shareUbSize)                      \
  X(batchM) X(batchN) X(singleBatchM) X(singleBatchN) X(stepKa) X(stepKb)                         \
  X(depthAL1CacheUB) X(depthBL1CacheUB) X(dbL0A) X(dbL0B) X(dbL0C)                                \
  X(ALayoutInfoB) X(ALayoutInfoS) X(ALayoutInfoN) X(ALayoutInfoG) X(ALayoutInfoD)                 \
  X(BLayoutInfoB) X(BLayoutInfoS) X(BLayoutInfoN) X(BLayoutInfoG) X(BLayoutInfoD)                 \
  X(CLayoutInfoB) X(CLayoutInfoS1) X(CLayoutInfoN) X(CLayoutInfoG) X(CLayoutInfoS2)               \
  X(BatchNum) X(mxTypePara)
// clang-format on

struct alignas(8) TCubeTiling {
#define COMM_OPS_MEMBER(name) int32_t name = 0;
  COMM_OPS_CUBE_TILING_FIELDS(COMM_OPS_MEMBER)
#undef COMM_OPS_MEMBER
};
static_assert(sizeof(TCubeTiling) == 200);

}  // namespace AscendC::tiling

using AscendC::tiling::Mc2CcTiling;
using AscendC::tiling::Mc2InitTiling;
using AscendC::tiling::TCubeTiling;
