// The host's size and tiling functions, for ctypes. Each gives the most and the least scratch.
#include "tiling/tiling_api.h"

using namespace AscendC;

#define SIZES(name, ...)                                                                  \
  extern "C" void name(const int64_t* dims, int rank, [[maybe_unused]] const uint32_t* n, \
                       uint32_t* sizes, [[maybe_unused]] void* tiling) {                  \
    [[maybe_unused]] const ge::Shape shape({dims, dims + rank});                          \
    [[maybe_unused]] const platform_ascendc::PlatformAscendC platform(nullptr);           \
    [[maybe_unused]] uint32_t &most = sizes[0], &least = sizes[1];                        \
    __VA_ARGS__;                                                                          \
  }

// clang-format off
#define PLAIN(Name, ...) SIZES(Name, Get##Name##MaxMinTmpSize(shape, n[0], false, most, least))
COMM_OPS_SCRATCH_COPIES(PLAIN)
PLAIN(Acosh,) PLAIN(Axpy,) PLAIN(Exp,) PLAIN(Lgamma,) PLAIN(Log2,) PLAIN(ReGlu,) PLAIN(Clamp,)
SIZES(Gelu, GetGeluMaxMinTmpSize(shape, n[0], most, least))
SIZES(SwiGLU, GetSwiGLUMaxMinTmpSize(shape, n[0], most, least, false))
SIZES(Round, GetRoundMaxMinTmpSize(platform, shape, n[0], false, most, least))
SIZES(Power, GetPowerMaxMinTmpSize(shape, shape, false, n[0], false, most, least))
SIZES(Cube, GetPowerMaxMinTmpSize(shape, ge::Shape({1}), false, n[0], false, most, least))
#define FOLD(Name) SIZES(Reduce##Name, GetReduce##Name##MaxMinTmpSize(                       \
    shape, ge::DataType(n[0]), ReducePattern(n[1]), true, false, most, least))
COMM_OPS_PATTERN_REDUCTIONS(FOLD)
SIZES(Sum, GetSumMaxMinTmpSize(dims[0], n[0], false, most, least))
SIZES(Mean, GetMeanMaxMinTmpSize(dims[0], n[0], 4, false, most, least))
SIZES(CumSum, GetCumSumMaxMinTmpSize(shape, n[0], true, false, most, least))
SIZES(Broadcast, GetBroadCastMaxMinTmpSize(platform, ge::Shape({n[1], n[2]}), shape, n[0], false, most, least))
    // clang-format on
