// Packs the positive elements into `kept`, and copies them to their own places in `marks`.
#include "kernel_operator.h"
#include "positives_tiling.h"

using namespace AscendC;

// A float is positive when its bits are as an int32, so one binary serves both.
static_assert(std::is_same_v<DTYPE_X, int32_t>);

extern "C" __global__ __aicore__ void positives(GM_ADDR xGm, GM_ADDR keptGm, GM_ADDR marksGm,
                                                GM_ADDR shapeGm, GM_ADDR, GM_ADDR tilingGm) {
  REGISTER_TILING_DEFAULT(PositivesTiling);
  GET_TILING_DATA(tiling, tilingGm);
  GlobalTensor<DTYPE_X> x, kept, marks;
  GlobalTensor<uint64_t> shape;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(xGm));
  kept.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(keptGm));
  marks.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(marksGm));
  shape.SetGlobalBuffer(reinterpret_cast<__gm__ uint64_t*>(shapeGm));
  uint64_t found = 0;
  for (int64_t i = 0; i < tiling.count; ++i) {
    if (x.GetValue(i) <= 0) continue;
    kept.SetValue(found++, x.GetValue(i));
    marks.SetValue(i, x.GetValue(i));
  }
  if (tiling.extra >= 0) {
    shape.SetValue(0, 0x80000000 | 1);
    shape.SetValue(1, found + tiling.extra);
  }
  DataCacheCleanAndInvalid<uint64_t, CacheLine::ENTIRE_DATA_CACHE>(shape);
}
