// y[i] = scale * x[the i-th index of the walk] + shifts[i % 2]
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void excerpt(GM_ADDR xGm, GM_ADDR, GM_ADDR scaleGm,
                                              GM_ADDR shiftsGm, GM_ADDR, GM_ADDR, GM_ADDR yGm,
                                              GM_ADDR, GM_ADDR tilingGm) {
  GET_TILING_DATA(tiling, tilingGm);
  GlobalTensor<float> x, scale, shifts, y;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(xGm));
  scale.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(scaleGm));
  shifts.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(shiftsGm));
  y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(yGm));
  if (TILING_KEY_IS(3)) {
    for (int64_t i = 0; i < tiling.count; ++i) {
      const float value = x.GetValue(tiling.walk[0] + i * tiling.walk[1]);
      y.SetValue(i, scale.GetValue(0) * value + shifts.GetValue(i % 2));
    }
  }
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);
}
