// gather_out = every rank's x1; output = gather_out @ x2 + bias.
//
// This rank's own rows need no communication, so they are multiplied while the first turn travels.
// After that, each turn is multiplied while the next one travels.
#include "tiled_matmul_kernel.h"

using namespace tiled_matmul;

extern "C" __global__ __aicore__ void tiled_all_gather_matmul(GM_ADDR x1, GM_ADDR x2, GM_ADDR bias,
                                                              GM_ADDR output, GM_ADDR gatherOut,
                                                              GM_ADDR workspace, GM_ADDR tilingGm) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_0);
  REGISTER_TILING_DEFAULT(TiledMatmulTilingData);
  GET_TILING_DATA(tiling, tilingGm);
  using T = DTYPE_X1;
  GM_ADDR gathered = tiling.gathersInWorkspace ? GetUserWorkspace(workspace) : gatherOut;
  const uint64_t inRowBytes = tiling.k * sizeof(T);
  const uint64_t outRowBytes = tiling.n * sizeof(T);
  const uint64_t tailStart = tiling.turns * tiling.turnRows;
  const uint64_t tailRows = tiling.m - tailStart;

  Communicator hccl;
  Connect(hccl, tiling);
  // A rank_size that is not the communicator's would gather past the end of gather_out.
  if (hccl.GetRankDim() != tiling.ranks) Trap();
  const HcclHandle body = hccl.AllGather<true>(x1, gathered, tiling.turnRows * tiling.k,
                                               kHcclType<T>, tiling.m * tiling.k, tiling.turns);
  HcclHandle tail = INVALID_HANDLE_ID;
  if (tailRows > 0) {
    const uint64_t offset = tailStart * inRowBytes;
    tail = hccl.AllGather<true>(x1 + offset, gathered + offset, tailRows * tiling.k, kHcclType<T>,
                                tiling.m * tiling.k);
  }

  TPipe pipe;
  SharedProduct<T, DTYPE_BIAS> product(x2, bias, tiling, pipe);
  product.Multiply(x1, output + hccl.GetRankId() * tiling.m * outRowBytes, tiling.m);
  for (uint64_t start = 0; start < tiling.m; start += tiling.turnRows) {
    const bool isTail = start == tailStart;
    hccl.Wait(isTail ? tail : body);
    for (uint32_t rank = 0; rank < tiling.ranks; ++rank) {
      if (rank == hccl.GetRankId()) continue;
      const uint64_t row = rank * tiling.m + start;
      product.Multiply(gathered + row * inRowBytes, output + row * outRowBytes,
                       isTail ? tailRows : tiling.turnRows);
    }
  }
  product.End();
  // Finalize clears the counters that a slower core may still be waiting on.
  SyncCubeCores();
  hccl.Finalize();
}
