// Correct kernels, and some that stop a chip, for what one device does.
#include <initializer_list>

#include "bench.h"

// Copies `variant` halves, over an output whose other elements stay.
KERNEL(copy_count) {
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 1, 256);
  LocalTensor<half> tile = queue.AllocTensor<half>();
  DataCopy(tile, global<half>(x), variant);
  queue.EnQue(tile);
  tile = queue.DeQue<half>();
  DataCopy(global<half>(out), tile, variant);
  queue.FreeTensor(tile);
}

// Three rows of five from rows of seven, each padded to eight, shown whole.
KERNEL(padded_rows) {
  TPipe pipe;
  LocalTensor<int32_t> rows = local<int32_t>(pipe, 24);
  const DataCopyPadExtParams<int32_t> padding[] = {{true, 1, 2, -7}, {}};
  DataCopyPad(rows, global<int32_t>(x)[1], {3, 20, 8, 0, 0}, padding[variant]);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<int32_t>(out), rows, 24);
}

KERNEL(unpadded_rows) {
  TPipe pipe;
  LocalTensor<int32_t> rows = local<int32_t>(pipe, 64);
  DataCopy(rows, global<int32_t>(x), DataCopyParams{4, 2, 1, 0});
  sync<HardEvent::MTE2_MTE3>();
  DataCopyPad(global<int32_t>(out), rows, DataCopyExtParams{4, 12, 1, 4, 0});
}

KERNEL(atomic) {
  TPipe pipe;
  LocalTensor<float> row = local<float>(pipe, 8);
  DataCopy(row, global<float>(x)[GetBlockIdx() * 8], 8);
  sync<HardEvent::MTE2_MTE3>();
  variant == 0 ? SetAtomicAdd<float>() : SetAtomicMax<float>();
  DataCopy(global<float>(out), row, 8);
  SetAtomicNone();
}

KERNEL(fresh_ub) {
  TPipe pipe;
  DataCopy(global<half>(out), local<half>(pipe, 16), 16);
}

// Writes the block indices in the order in which the blocks ran.
KERNEL(running_order) {
  auto* order = reinterpret_cast<int32_t*>(out);
  const int32_t place = order[0] + 1;
  order[0] = place;
  order[place] = GetBlockIdx();
}

KERNEL(identity) {
  const int64_t row = ASCEND_IS_AIC ? GetBlockIdx() : GetBlockNum() + GetBlockIdx();
  GlobalTensor<int64_t> mine = global<int64_t>(out)[row * 8];
  const int64_t values[] = {g_coreType, GetBlockIdx(), GetBlockNum(), GetSubBlockIdx(),
                            GetTaskRation()};
  for (int i = 0; i < 5; ++i) mine.SetValue(i, values[i]);
}

// Each cube core leaves a number for its vector cores, which add theirs and answer. Variant 1 drops
// a wait; variant 2 drops a signal.
KERNEL(cube_and_vector) {
  GlobalTensor<int32_t> mail = global<int32_t>(workspace);
  if ASCEND_IS_AIC {
    const int64_t group = GetBlockIdx();
    WriteGmByPassDCache(mail.GetPhyAddr(group * 48), group * 100);
    CrossCoreSetFlag<2, PIPE_FIX>(3);
    if (variant != 1) CrossCoreWaitFlag(4);  // <cube waits>
    for (const int half : {0, 1}) {
      auto* letter = reinterpret_cast<float*>(mail.GetPhyAddr(group * 48 + 16 + 16 * half));
      const float answer = ReadGmByPassDCache(letter);  // <cube reads>
      WriteGmByPassDCache(global<int32_t>(out).GetPhyAddr(2 * group + half), answer);
    }
  } else {
    const int64_t group = GetBlockIdx() / 2;
    CrossCoreWaitFlag(3);
    const int32_t number = ReadGmByPassDCache(mail.GetPhyAddr(group * 48));
    WriteGmByPassDCache((float*)mail.GetPhyAddr(group * 48 + 16 + 16 * GetSubBlockIdx()),
                        number + GetSubBlockIdx());
    if (variant != 2 || GetBlockIdx() != 1) CrossCoreSetFlag<2, PIPE_MTE3>(4);
  }
}

// Each core reads what its neighbour wrote, across each kind of barrier.
KERNEL(rotate) {
  TPipe pipe;
  LocalTensor<float> row = local<float>(pipe, 8);
  const int64_t me = GetBlockIdx(), next = (me + 1) % GetBlockNum();
  Duplicate(row, me, 8);
  sync<HardEvent::V_MTE3>();
  DataCopy(global<float>(workspace)[me * 8], row, 8);
  LocalTensor<int32_t> scratch = local<int32_t>(pipe, 8 * GetBlockNum());
  if (variant == 0) SyncAll();
  if (variant == 1) SyncAll(global<int32_t>(y), scratch);
  if (variant == 2) CrossCoreSetFlag<0, PIPE_MTE3>(1), CrossCoreWaitFlag(1);
  if (variant == 3)
    IBSet(global<int32_t>(y), scratch, me, 0), IBWait(global<int32_t>(y), scratch, next, 0);
  DataCopy(row, global<float>(workspace)[next * 8], 8);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out)[me * 8], row, 8);
}

KERNEL(pools) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC> first, second;
  pipe.InitBufPool(first, 150 * 1024);
  pipe.InitBufPool(second, 150 * 1024, first);
  int32_t value = 0;
  for (auto* pool : {&first, &second, &first}) {
    TQue<TPosition::VECOUT, 1> queue;
    pool->InitBuffer(queue, 2, 70 * 1024);
    LocalTensor<int32_t> tile = queue.AllocTensor<int32_t>();
    Duplicate(tile, value, 8);
    queue.EnQue(tile);
    tile = queue.DeQue<int32_t>();
    DataCopy(global<int32_t>(out)[8 * value++], tile, 8);
    queue.FreeTensor(tile);
    pool->Reset();
  }
}

KERNEL(prints) {
  constexpr half kHalf = 1.5;
  printf("block %d: %f %.1f %s %5lu%% %x\n", GetBlockIdx(), kHalf, bfloat16_t(-2), "text", 7, 255u);
  const uint32_t shape[] = {2, 2};
  DumpTensor(global<int32_t>(x), 9, 4, ShapeInfo(2, shape));
}

int recurse(int depth) {
  volatile char frame[1024] = {};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

KERNEL(stops) {
  TPipe pipe;
  if (GetBlockIdx() != 2) return SyncAll();  // <others wait>
  volatile int* volatile nowhere = nullptr;
  volatile bool always = true;
  // clang-format off
  switch (variant) {
    case 0: *nowhere = 1; break;  // <null pointer>
    case 1: recurse(0); break;
    case 2: local<half>(pipe, 90000), local<half>(pipe, 9000).SetValue(8999, 1); break;
    case 3: Trap();  // <trap>
    case 4: assert(GetBlockIdx() < 2); break;  // <assert>
    case 5: return;
    case 6: while (global<int32_t>(workspace).GetValue(0) == 0) continue; break;  // <polls>
    case 7: while (always) continue; break;  // <spins>
    case 8: while (always) PipeBarrier<PIPE_ALL>(); break;  // <loops>
    case 9: global<int32_t>(out).SetValue(1024, 1); break;  // <stray store>
    case 10: SyncAll<false>(); break;  // <no cube cores>
  }
  // clang-format on
  SyncAll();
}
