// With no tensors, a trap is the only way to show that the kernel ran.
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void bare(GM_ADDR, GM_ADDR) {
  if (TILING_KEY_IS(1)) AscendC::Trap();
  if (TILING_KEY_IS(0)) return;
}
