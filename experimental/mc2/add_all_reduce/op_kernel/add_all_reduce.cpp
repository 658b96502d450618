// c = the sum over ranks of a + b. While one turn of a + b travels, the next is computed.
#include "add_all_reduce_tiling.h"
#include "fused_kernel.h"
#include "kernel_operator.h"

using AscendC::LocalTensor;

struct Formula {
  __aicore__ static inline void Apply(const LocalTensor<float>& out, const LocalTensor<float>& x,
                                      const LocalTensor<float>& y, int32_t count) {
    AscendC::Add(out, x, y, count);
  }
};

extern "C" __global__ __aicore__ void add_all_reduce(GM_ADDR a, GM_ADDR b, GM_ADDR c,
                                                     GM_ADDR workspace, GM_ADDR tiling_address) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);  // SyncAll needs a mixed type
  REGISTER_TILING_DEFAULT(AddAllReduceTilingData);
  GET_TILING_DATA(tiling, tiling_address);
  using T = DTYPE_A;
  AscendC::TPipe pipe;
  fused::Elementwise<T, Formula> compute(pipe, tiling.turns);
  fused::Hccl hccl;
  fused::StartHccl(hccl, tiling);

  // Hccl does not promise to reduce in place, so a + b is sent from the workspace.
  GM_ADDR own_sum = AscendC::GetUserWorkspace(workspace);
  AscendC::HcclHandle handles[fused::kMaxTurns];
  for (uint32_t turn = 0; turn < tiling.turns.count; ++turn) {
    compute.Run(turn, own_sum, a, b);
    AscendC::SyncAll<true>();  // one core commits for all, so all must have written their share
    const fused::Span span = fused::TurnSpan(tiling.turns, turn);
    const uint64_t offset = span.start * sizeof(T);
    handles[turn] = hccl.AllReduce<true>(own_sum + offset, c + offset, span.length,
                                         fused::kHcclType<T>, AscendC::HCCL_REDUCE_SUM);
  }
  for (uint32_t turn = 0; turn < tiling.turns.count; ++turn) hccl.Wait(handles[turn]);

  AscendC::SyncAll<true>();  // Finalize would hang a core that is still in Wait
  hccl.Finalize();
}
