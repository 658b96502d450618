// Adds eight numbers to what the output holds.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void tally(GM_ADDR xGm, GM_ADDR totalGm, GM_ADDR, GM_ADDR) {
  GlobalTensor<int32_t> x, total;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(xGm));
  total.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(totalGm));
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 32);
  DataCopy(buffer.Get<int32_t>(), x, 8);
  PipeBarrier<PIPE_ALL>();
  SetAtomicAdd<int32_t>();
  DataCopy(total, buffer.Get<int32_t>(), 8);
  SetAtomicNone();
}
