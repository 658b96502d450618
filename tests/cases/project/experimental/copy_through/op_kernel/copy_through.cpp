// y = x. The planted fault keeps a core's first byte in 32 bits.
#include "window_copies.h"

using namespace window_moe;

extern "C" __global__ __aicore__ void copy_through(GM_ADDR x, GM_ADDR y,
                                                   [[maybe_unused]] GM_ADDR workspace,
                                                   GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GET_TILING_DATA(data, tiling);
  constexpr int64_t kTile = 64 << 10;
  TPipe pipe;
  Mover mover;
  mover.Init(pipe, kTile);
  const int64_t bytes = data.bytes, share = (bytes / GetBlockNum() / kTile + 1) * kTile;
  const int64_t first = GetBlockIdx() * share;
  const int64_t length = bytes - first < share ? bytes - first : share;
  const int64_t start = data.narrow ? static_cast<int32_t>(first) : first;
  for (int64_t done = 0; done < length; done += kTile) {
    mover.Move(y + start + done, x + start + done, length - done < kTile ? length - done : kTile);
  }
}
