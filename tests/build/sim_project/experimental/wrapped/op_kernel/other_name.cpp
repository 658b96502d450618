#include "kernel_operator.h"
#include "wrapped_key.h"

using namespace AscendC;

template <bool kLarge, int kMode>
__global__ __aicore__ void wrapped(GM_ADDR, GM_ADDR yGm, GM_ADDR, GM_ADDR tilingGm) {
  REGISTER_TILING_DEFAULT(WrappedTiling);
  GET_TILING_DATA(tiling, tilingGm);
  GlobalTensor<float> y;
  y.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(yGm));
  y.SetValue(0, kMode + tiling.offset);
  y.SetValue(1, kLarge);
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);
}
