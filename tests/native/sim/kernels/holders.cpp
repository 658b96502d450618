// Kernels for which rank has a copy of which window bytes.
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"

namespace {

constexpr uint32_t kWords = 1 << 16;

void meet(Connection& hccl, GM_ADDR x, GM_ADDR workspace) {
  PipeBarrier<PIPE_ALL>();
  hccl.Wait(hccl.AllReduce<true>(x, workspace, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM));
}

bool takes_memory(GM_ADDR window) {
  unsigned char is_resident = 0;
  mincore(window, sysconf(_SC_PAGESIZE), &is_resident);
  return is_resident & 1;
}

}  // namespace

// Each rank fills the next one's window, and says which windows take memory on this rank.
KERNEL(resident) {
  Connection hccl(2);
  const uint32_t ranks = hccl.GetRankDim();
  InitGlobalMemory(global<int32_t>(hccl.GetWindowsInAddr((hccl.GetRankId() + 1) % ranks)), kWords,
                   1);
  meet(hccl, x, workspace);
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    global<int32_t>(out).SetValue(rank, takes_memory(hccl.GetWindowsInAddr(rank)));
  }
  hccl.Finalize();
}

// Rank 2 reads what rank 1 puts in rank 0's window, twice. Variant 1 does not wait the first time,
// and variant 2 lets the second write start before the first read has ended.
KERNEL(third_party) {
  Connection hccl(2);
  const uint32_t me = hccl.GetRankId();
  GlobalTensor<int32_t> window = global<int32_t>(hccl.GetWindowsInAddr(0));
  TPipe pipe;
  const LocalTensor<int32_t> tile = local<int32_t>(pipe, kWords / 2);
  for (int32_t turn = 0; turn < 2; ++turn) {
    if (me == 1) InitGlobalMemory(window, kWords, 10 + turn);  // <writes>
    if (variant != 1 || turn == 1) meet(hccl, x, workspace);
    if (me == 2) {
      DataCopy(tile, window[8], kWords / 2);  // <reads>
      sync<HardEvent::MTE2_MTE3>();
      DataCopy(global<int32_t>(out)[8 * turn], tile[kWords / 2 - 8], 8);
      PipeBarrier<PIPE_ALL>();
    }
    if (variant != 2) meet(hccl, x, workspace);
  }
  hccl.Finalize();
}

KERNEL(two_writers) {
  Connection hccl;
  GlobalTensor<int32_t> window = global<int32_t>(hccl.GetWindowsInAddr(0));
  const uint32_t me = hccl.GetRankId();
  if (me > 0) InitGlobalMemory(window[variant * me], 8, me);  // <both write>
}

KERNEL(sends_a_peers_window) {
  Connection hccl(2);
  const uint32_t me = hccl.GetRankId();
  InitGlobalMemory(global<int32_t>(hccl.GetWindowsInAddr(me)), 8, me + 1);
  meet(hccl, x, workspace);
  GM_ADDR theirs = hccl.GetWindowsInAddr((me + 1) % hccl.GetRankDim());
  hccl.Wait(hccl.AllReduce<true>(theirs, out, 8, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM));
  hccl.Finalize();
}
