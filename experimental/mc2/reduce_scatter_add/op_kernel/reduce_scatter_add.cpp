// c = this rank's block of rows of the sum over ranks of a, plus b.
// While one turn of the sum travels, b is added to the one before.
#include "fused_kernel.h"
#include "kernel_operator.h"
#include "reduce_scatter_add_tiling.h"

using AscendC::LocalTensor;

struct Formula {
  __aicore__ static inline void Apply(const LocalTensor<float>& out, const LocalTensor<float>& x,
                                      const LocalTensor<float>& y, int32_t count) {
    AscendC::Add(out, x, y, count);
  }
};

extern "C" __global__ __aicore__ void reduce_scatter_add(GM_ADDR a, GM_ADDR b, GM_ADDR c,
                                                         [[maybe_unused]] GM_ADDR workspace,
                                                         GM_ADDR tiling_address) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);  // SyncAll needs a mixed type
  REGISTER_TILING_DEFAULT(ReduceScatterAddTilingData);
  GET_TILING_DATA(tiling, tiling_address);
  using T = DTYPE_A;
  AscendC::TPipe pipe;
  fused::Elementwise<T, Formula> compute(pipe, tiling.turns);
  fused::Hccl hccl;
  fused::StartHccl(hccl, tiling);
  // With more ranks than rank_size says, Hccl would read past the end of a.
  if (hccl.GetRankDim() != tiling.ranks) AscendC::Trap();

  AscendC::HcclHandle handles[fused::kMaxTurns];
  for (uint32_t turn = 0; turn < tiling.turns.count; ++turn) {
    const fused::Span span = fused::TurnSpan(tiling.turns, turn);
    const uint64_t offset = span.start * sizeof(T);
    handles[turn] =
        hccl.ReduceScatter<true>(a + offset, c + offset, span.length, fused::kHcclType<T>,
                                 AscendC::HCCL_REDUCE_SUM, tiling.turns.length);
  }
  for (uint32_t turn = 0; turn < tiling.turns.count; ++turn) {
    hccl.Wait(handles[turn]);
    compute.Run(turn, c, c, b);
  }

  AscendC::SyncAll<true>();  // Finalize would hang a core that is still in Wait
  hccl.Finalize();
}
