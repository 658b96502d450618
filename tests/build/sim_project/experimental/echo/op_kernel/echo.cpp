#include "kernel_operator.h"

using namespace AscendC;

// Not a template, so every dtype's build has a class and members of this same name.
struct Reader {
  __aicore__ inline static float At(GM_ADDR address, int index) {
    GlobalTensor<DTYPE_X> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_X*>(address));
    return tensor.GetValue(index);
  }
};

extern "C" __global__ __aicore__ void echo(GM_ADDR x, GM_ADDR skipped, GM_ADDR last, GM_ADDR seenGm,
                                           GM_ADDR workspace, GM_ADDR tilingGm) {
  GET_TILING_DATA(tiling, tilingGm);
  GlobalTensor<float> seen;
  seen.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(seenGm));
  TILING_KEY_IS(0);
  TILING_KEY_IS(7);
#if TILING_KEY_VAR == 7
  const float values[] = {float(tiling.answer)};
#else
  const float values[] = {Reader::At(x, 1),
                          Reader::At(last, 0),
                          float(skipped != nullptr),
                          float(tiling.inputs),
                          tiling.scale,
                          float(tiling.flag),
                          float(tiling.chip.letter),
                          float(tiling.axes[0]),
                          float(tiling.axes[1]),
                          float(tiling.axes[2]),
                          float(tiling.chip.cores),
                          float(tiling.chip.ub),
                          float(ORIG_DTYPE_X),
                          float(__NPU_ARCH__),
                          float(workspace - GetSysWorkSpacePtr())};
#endif
  uint32_t index = 0;
  for (float value : values) seen.SetValue(index++, value);
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(seen);
}

#ifndef ASCENDC_CPU_DEBUG
void launch_directly(void* stream) { echo<<<1, nullptr, stream>>>(0, 0, 0, 0, 0, 0); }
#endif
