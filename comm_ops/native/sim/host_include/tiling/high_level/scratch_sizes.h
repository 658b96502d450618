// The bytes of scratch that the high-level calls without a tiling structure can use (the most) and
// must have (the least). The numbers are CANN's for ascend910b and ascend910_93.
#pragma once

#include "graph/tensor.h"
#include "kernel_tiling/high_level_modes.h"
#include "tiling/platform/platform_ascendc.h"

// How many copies of its source each function wants as scratch: for halves, for floats, and for
// floats with isReuseSource.
// clang-format off
#define COMM_OPS_SCRATCH_COPIES(X)                                                              \
  X(Acos, 6, 2, 2) X(Asin, 6, 2, 2) X(Asinh, 3, 3, 3) X(Atan, 12, 5, 5) X(Atanh, 4, 1, 1)       \
  X(Ceil, 2, 1, 1) X(Cos, 8, 3, 2) X(Cosh, 6, 2, 2) X(Digamma, 16, 7, 6) X(Erf, 8, 3, 3)        \
  X(Erfc, 16, 7, 7) X(Floor, 2, 0, 0) X(Fmod, 8, 1, 1) X(Frac, 4, 0, 0) X(GeGLU, 4, 0, 0)       \
  X(Log, 0, 0, 0) X(Log10, 0, 0, 0) X(Sigmoid, 1, 1, 1) X(Sign, 3, 3, 3) X(Sin, 8, 3, 2)        \
  X(Sinh, 4, 1, 1) X(Tan, 10, 4, 4) X(Tanh, 4, 1, 1) X(Trunc, 2, 1, 1) X(Xor, 1, 1, 1)
#define COMM_OPS_PATTERN_REDUCTIONS(X) X(Sum) X(Mean) X(Prod) X(Max) X(Min) X(Any) X(All)
// clang-format on

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

// A factor function gives the scratch as `copies` of the source and `extra` bytes.
#define COMM_OPS_FACTOR(Name) \
  void Get##Name##TmpBufferFactorSize(uint32_t typeSize, uint32_t& copies, uint32_t& extra);
#define COMM_OPS_SIZES(Name)                                                               \
  void Name(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource, uint32_t& most, \
            uint32_t& least);
#define COMM_OPS_BOTH(Name, ...) COMM_OPS_FACTOR(Name) COMM_OPS_SIZES(Get##Name##MaxMinTmpSize)

// clang-format off
COMM_OPS_SCRATCH_COPIES(COMM_OPS_BOTH)
COMM_OPS_BOTH(Acosh,) COMM_OPS_BOTH(Axpy,) COMM_OPS_BOTH(Clamp,) COMM_OPS_BOTH(Lgamma,)
COMM_OPS_BOTH(Log2,)
COMM_OPS_FACTOR(Exp) COMM_OPS_FACTOR(Mean) COMM_OPS_FACTOR(SwiGLU)
COMM_OPS_SIZES(GetReGluMaxMinTmpSize) COMM_OPS_SIZES(GetReduceXorSumMaxMinTmpSize)
COMM_OPS_SIZES(GetSiluTmpSize) COMM_OPS_SIZES(GetSwishTmpSize)
#undef COMM_OPS_BOTH
#undef COMM_OPS_SIZES
#undef COMM_OPS_FACTOR

bool GetExpMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                         uint32_t& most, uint32_t& least);
// clang-format on
void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                            uint32_t& least, bool isReuseSource = false);
uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t typeSize);
uint32_t GetGeluMinTmpSize(const ge::Shape& shape, uint32_t typeSize);
void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                          uint32_t& least);

void GetRoundMaxMinTmpSize(const platform_ascendc::PlatformAscendC& platform,
                           const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                           uint32_t& most, uint32_t& least);
void GetRoundTmpBufferFactorSize(const platform_ascendc::PlatformAscendC& platform,
                                 uint32_t typeSize, uint32_t& copies, uint32_t& extra);

// A shape of {1} stands for a scalar.
void GetPowerMaxMinTmpSize(const ge::Shape& bases, const ge::Shape& exponents, bool isInteger,
                           uint32_t typeSize, bool isReuseSource, uint32_t& most, uint32_t& least);
void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool exponentIsTensor, bool isInteger,
                                 uint32_t typeSize, uint32_t& copies, uint32_t& extra);

void GetSumMaxMinTmpSize(uint32_t n, uint32_t typeSize, bool isReuseSource, uint32_t& most,
                         uint32_t& least);
void GetMeanMaxMinTmpSize(uint32_t n, uint32_t typeSize, uint32_t accumulatorSize,
                          bool isReuseSource, uint32_t& most, uint32_t& least);
// As in CANN, both results stay as they are unless the shape has two dimensions, the elements have
// 2 or 4 bytes, and a row is a multiple of 32 bytes.
void GetCumSumMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isLastAxis,
                            bool isReuseSource, uint32_t& most, uint32_t& least);

#define COMM_OPS_REDUCTION(Name)                                                 \
  void GetReduce##Name##MaxMinTmpSize(const ge::Shape& shape, ge::DataType type, \
                                      ReducePattern pattern, bool rowsArePadded, \
                                      bool isReuseSource, uint32_t& most, uint32_t& least);
COMM_OPS_PATTERN_REDUCTIONS(COMM_OPS_REDUCTION)
#undef COMM_OPS_REDUCTION

void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC& platform,
                               const ge::Shape& source, const ge::Shape& target, uint32_t typeSize,
                               bool isReuseSource, uint32_t& most, uint32_t& least);
void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least);
void GetArithProgressionMaxMinTmpSize(uint32_t& most, uint32_t& least);
uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC& platform, uint32_t count,
                          uint32_t typeSize);
uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC& platform, uint32_t count,
                        uint32_t typeSize);

void GetAscendQuantMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                                 uint32_t& least);
void GetAscendQuantTmpBufferFactorSize(uint32_t& copies, uint32_t& extra);
void GetAscendDequantMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                                   uint32_t& least);
void GetAscendDequantTmpBufferFactorSize(const ge::Shape& shape, uint32_t& copies, uint32_t& extra);

#define COMM_OPS_ANTIQUANT_PARAMETERS                                              \
  const ge::Shape &shape, const ge::Shape &scales, bool isTranspose, ge::DataType, \
      ge::DataType result
uint32_t GetAscendAntiQuantMaxTmpSize(COMM_OPS_ANTIQUANT_PARAMETERS);
uint32_t GetAscendAntiQuantMinTmpSize(COMM_OPS_ANTIQUANT_PARAMETERS);
void GetAscendAntiQuantMaxMinTmpSize(COMM_OPS_ANTIQUANT_PARAMETERS, uint32_t& most,
                                     uint32_t& least);
void GetAscendAntiQuantTmpBufferFactorSize(COMM_OPS_ANTIQUANT_PARAMETERS, uint32_t& copies,
                                           uint32_t& extra);

uint32_t GetDropOutMaxTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource);
uint32_t GetDropOutMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource);
void GetDropOutMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                             uint32_t& most, uint32_t& least);

// One of the two sources is a scalar.
#define COMM_OPS_SELECT_PARAMETERS                                                  \
  const ge::Shape &first, const ge::Shape &second, uint32_t, const ge::Shape &mask, \
      uint32_t maskSize, bool isReuseMask
#define COMM_OPS_SELECT(Name)                                 \
  uint32_t Get##Name##MaxTmpSize(COMM_OPS_SELECT_PARAMETERS); \
  uint32_t Get##Name##MinTmpSize(COMM_OPS_SELECT_PARAMETERS); \
  void Get##Name##MaxMinTmpSize(COMM_OPS_SELECT_PARAMETERS, uint32_t& most, uint32_t& least);
COMM_OPS_SELECT(Select)
COMM_OPS_SELECT(SelectWithBytesMask)
#undef COMM_OPS_SELECT

}  // namespace AscendC
