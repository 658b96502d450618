#include "adv_api/activation/softmax.h"
#include "lib/softmax/kernel_operator_softmax_intf.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void row_softmax(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  GET_TILING_DATA(plan, tiling);
  const SoftMaxTiling& rounds = plan.rounds;
  GlobalTensor<half> source, target;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x));
  target.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(y));
  TPipe pipe;
  TBuf<> data, scratch;
  pipe.InitBuffer(data, rounds.srcSize * sizeof(half));
  pipe.InitBuffer(scratch, plan.scratchBytes);

  const LocalTensor<half> rows = data.Get<half>();
  DataCopy(rows, source, rounds.srcSize);
  PipeBarrier<PIPE_ALL>();
  SoftMax<half>(rows, rows, scratch.Get<uint8_t>(), rounds,
                {rounds.srcM, rounds.srcK, rounds.srcM, rounds.srcK});
  PipeBarrier<PIPE_ALL>();
  DataCopy(target, rows, rounds.srcSize);
}
