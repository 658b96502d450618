// output = the sum over ranks of x1 @ x2 + bias.
//
// This rank's product goes to the workspace a turn at a time, and the server reduces each turn
// while the cores multiply the next.
#include "tiled_matmul_kernel.h"

using namespace tiled_matmul;

extern "C" __global__ __aicore__ void tiled_matmul_all_reduce(GM_ADDR x1, GM_ADDR x2, GM_ADDR bias,
                                                              GM_ADDR output, GM_ADDR workspace,
                                                              GM_ADDR tilingGm) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_0);
  REGISTER_TILING_DEFAULT(TiledMatmulTilingData);
  GET_TILING_DATA(tiling, tilingGm);
  using T = DTYPE_X1;
  GM_ADDR partial = GetUserWorkspace(workspace);
  const uint64_t inRowBytes = tiling.k * sizeof(T);
  const uint64_t outRowBytes = tiling.n * sizeof(T);
  const uint64_t tailStart = tiling.turns * tiling.turnRows;
  const uint64_t tailRows = tiling.m - tailStart;

  Communicator hccl;
  Connect(hccl, tiling);
  const HcclHandle body = hccl.AllReduce(partial, output, tiling.turnRows * tiling.n, kHcclType<T>,
                                         AscendC::HCCL_REDUCE_SUM, tiling.turns);
  HcclHandle tail = INVALID_HANDLE_ID;
  if (tailRows > 0) {
    const uint64_t offset = tailStart * outRowBytes;
    tail = hccl.AllReduce(partial + offset, output + offset, tailRows * tiling.n, kHcclType<T>,
                          AscendC::HCCL_REDUCE_SUM);
  }

  TPipe pipe;
  SharedProduct<T, DTYPE_BIAS> product(x2, bias, tiling, pipe);
  for (uint64_t start = 0; start < tiling.m; start += tiling.turnRows) {
    const bool isTail = start == tailStart;
    product.Multiply(x1 + start * inRowBytes, partial + start * outRowBytes,
                     isTail ? tailRows : tiling.turnRows);
    // Commit is no barrier, and the turn is whole only when every core has stored its blocks.
    SyncCubeCores();
    hccl.Commit(isTail ? tail : body);
  }
  product.End();

  for (uint32_t turn = 0; turn < tiling.turns; ++turn) hccl.Wait(body);
  if (tailRows > 0) hccl.Wait(tail);
  // Finalize clears the counters that a slower core may still be waiting on.
  SyncCubeCores();
  hccl.Finalize();
}
