// y is the code of x's type, the count of its bytes, and those bytes.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void raw_bytes(GM_ADDR xGm, GM_ADDR yGm, GM_ADDR,
                                                GM_ADDR tilingGm) {
  GET_TILING_DATA_WITH_STRUCT(uint64_t, count, tilingGm);
  [[maybe_unused]] GlobalTensor<DTYPE_X> typed;
  GlobalTensor<uint8_t> x, y;
  x.SetGlobalBuffer(xGm);
  y.SetGlobalBuffer(yGm);
  y.SetValue(0, ORIG_DTYPE_X);
  y.SetValue(1, count);
  for (uint64_t i = 0; i < count; ++i) y.SetValue(2 + i, x.GetValue(i));
  DataCacheCleanAndInvalid<uint8_t, CacheLine::ENTIRE_DATA_CACHE>(y);
}
