// y is what tiling learnt about the two groups.
#include "kernel_operator.h"

using namespace AscendC;

struct Facts {
  float values[5];
};

extern "C" __global__ __aicore__ void survey(GM_ADDR, GM_ADDR, GM_ADDR yGm, GM_ADDR,
                                             GM_ADDR tilingGm) {
  GET_TILING_DATA_WITH_STRUCT(Facts, facts, tilingGm);
  GlobalTensor<float> y;
  y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(yGm));
  for (int i = 0; i < 5; ++i) y.SetValue(i, facts.values[i]);
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);
}
