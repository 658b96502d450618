#include "apply.h"
#include "kernel_operator.h"
// Where that file lies once both operators are installed.
#include "../sibling/affine.h"

#ifndef FACTOR
#define FACTOR 2
#endif

using namespace AscendC;

extern "C" __global__ __aicore__ void scaled(GM_ADDR xGm, GM_ADDR yGm, GM_ADDR, GM_ADDR tilingGm) {
  GET_TILING_DATA(tiling, tilingGm);
  GlobalTensor<float> x, y;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(xGm));
  y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(yGm));
  y.SetValue(0, Apply({FACTOR, tiling.offset}, x.GetValue(0)));
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);
}
