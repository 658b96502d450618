// Kernels for several ranks: the Hccl collectives, and exchanges through peer windows.
#include "bench.h"

// Two turns of 8 integers, with ranks' blocks 24 apart. `variant` is the HcclCMDType.
KERNEL(collective) {
  Connection hccl(variant);
  constexpr auto kType = HCCL_DATA_TYPE_INT32;
  const HcclHandle handle = variant == 2   ? hccl.AllReduce(x, out, 8, kType, HCCL_REDUCE_MAX, 2)
                            : variant == 6 ? hccl.AllGather(x, out, 8, kType, 24, 2)
                            : variant == 7
                                ? hccl.ReduceScatter(x, out, 8, kType, HCCL_REDUCE_SUM, 24, 2)
                                : hccl.AlltoAll(x, out, 8, kType, 24, 2);
  hccl.Commit(handle);
  hccl.Wait(handle);
  hccl.Commit(handle);
  while (hccl.Query(handle) < 2) continue;
  SyncAll();
  hccl.Finalize();
}

// Rank i sends (i + j) % 3 integers to rank j, twice over; as variant 1, rank 0 expects one more.
KERNEL(uneven) {
  Connection hccl(8);
  uint64_t counts[3], expected[3], offsets[3] = {0, 8, 16};
  for (int peer = 0; peer < 3; ++peer)
    counts[peer] = expected[peer] = (hccl.GetRankId() + peer) % 3;
  expected[2] += variant == 1 && hccl.GetRankId() == 0;
  constexpr auto kType = HCCL_DATA_TYPE_INT32;
  const HcclHandle handle =
      hccl.AlltoAllV<true>(x, counts, offsets, kType, out, expected, offsets, kType, 2);
  hccl.Wait(handle);
  hccl.Wait(handle);
  hccl.Finalize();
}

// Of two ranks, each writes only the other's block. As variant 0 it then fills in its own result,
// as variant 1 it forgets to, and as variant 2 it writes the wrong block. The cube core waits too.
KERNEL(own_block_left_out) {
  Connection hccl(10);
  if ASCEND_IS_AIC
    return void(hccl.Wait(0));  // <waits for nothing>
  const uint32_t rank = hccl.GetRankId();
  InitGlobalMemory(global<int32_t>(workspace)[8 * (variant == 2 ? rank : 1 - rank)], 8, 7);
  PipeBarrier<PIPE_ALL>();
  hccl.Wait(hccl.AlltoAll<true>(workspace, out, 8, HCCL_DATA_TYPE_INT32));  // <exchanges>
  if (variant == 0) InitGlobalMemory(global<int32_t>(out)[8 * rank], 8, 7);
  hccl.Finalize();
}

// Sums in place, with a new Hccl object each time.
KERNEL(two_sessions) {
  for (int session = 0; session < 2; ++session) {
    Connection hccl(2);
    hccl.Wait(hccl.AllReduce<true>(session == 0 ? x : out, out, 8, HCCL_DATA_TYPE_INT32,
                                   HCCL_REDUCE_SUM));
    SyncAll();
    hccl.Finalize();
  }
}

// Notes what has arrived of two turns after one Wait.
KERNEL(lands_late) {
  Connection hccl(2);
  auto* sums = reinterpret_cast<int32_t*>(out);
  const HcclHandle handle =
      hccl.AllReduce<true>(x, out, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM, 2);
  sums[2] = sums[0];
  hccl.Wait(handle);
  sums[3] = sums[0];
  sums[4] = sums[1];
  hccl.Finalize();
}

// Rank 1 goes wrong.
KERNEL(odd_rank_out) {
  Connection hccl(6);
  const bool odd = hccl.GetRankId() == 1;
  if (odd && variant == 1) return;
  if (odd && variant == 2) Trap();
  const uint64_t count = odd && variant == 3 ? 4 : 8;
  hccl.Wait(hccl.AllGather<true>(x, out, count, HCCL_DATA_TYPE_INT32, 8));  // <gathers>
  hccl.Finalize();
}

enum Mistake { kNone, kConstantFlag, kOneHalf, kNoPolling, kFlagFirst, kNeverSignals };

// An all-gather of 2048 floats a rank. Core r sends to rank r and receives from it. Flags count
// launches, and the data alternates between two halves so that a fast rank spoils nothing.
KERNEL(push_gather) {
  Connection hccl;
  TPipe pipe;
  LocalTensor<float> data = local<float>(pipe, 2048);
  LocalTensor<int32_t> flag = local<int32_t>(pipe, 8);
  const uint32_t me = hccl.GetRankId(), peer = GetBlockIdx();
  GlobalTensor<int32_t> counter = global<int32_t>(hccl.GetWindowsOutAddr(me))[peer * 16];
  const int32_t launch = counter.GetValue(0) + 1;
  counter.SetValue(0, launch);
  const int32_t signal = variant == kConstantFlag ? 1 : launch;
  const uint32_t half = (variant == kOneHalf ? 1 : 1 + launch % 2) * 65536;

  const auto send_flag = [&] {
    Duplicate(flag, signal, 8);
    sync<HardEvent::V_MTE3>();
    DataCopy(global<int32_t>(hccl.GetWindowsInAddr(peer))[me * 8], flag, 8);  // <sends flag>
    PipeBarrier<PIPE_ALL>();
  };
  if (variant == kFlagFirst) send_flag();
  DataCopy(data, global<float>(x), 2048);
  sync<HardEvent::MTE2_MTE3>();
  GlobalTensor<float> theirs = global<float>(hccl.GetWindowsInAddr(peer) + half);
  DataCopy(theirs[me * 2048], data, 2048);  // <sends data>
  PipeBarrier<PIPE_ALL>();
  if (variant != kFlagFirst && (variant != kNeverSignals || me != 1)) send_flag();

  do {
    DataCopy(flag, global<int32_t>(hccl.GetWindowsInAddr(me))[peer * 8], 8);  // <reads flag>
    sync<HardEvent::MTE2_S>();
  } while (flag.GetValue(0) < signal && variant != kNoPolling);
  GlobalTensor<float> mine = global<float>(hccl.GetWindowsInAddr(me) + half);
  DataCopy(data, mine[peer * 2048], 2048);  // <reads data>
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out)[peer * 2048], data, 2048);
}

// All ranks add into rank 0's window and count themselves there, then all read the sum.
KERNEL(atomic_sum) {
  Connection hccl;
  TPipe pipe;
  LocalTensor<float> data = local<float>(pipe, 2048);
  LocalTensor<float> count = local<float>(pipe, 8);
  GlobalTensor<float> window = global<float>(hccl.GetWindowsInAddr(0));
  DataCopy(data, global<float>(x), 2048);
  Duplicate(count, 1, 8);
  PipeBarrier<PIPE_ALL>();
  SetAtomicAdd<float>();
  DataCopy(window[8], data, 2048);
  PipeBarrier<PIPE_MTE3>();
  DataCopy(window, count, 8);
  SetAtomicNone();
  do {
    PipeBarrier<PIPE_ALL>();
    DataCopy(count, window, 8);
    sync<HardEvent::MTE2_V>();
    ReduceSum(data, count, data, 8);
  } while (data.GetValue(0) < 8 * hccl.GetRankDim());
  DataCopy(data, window[8], 2048);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out), data, 2048);
}

// An Hccl turn serves as the barrier between writing one's window and reading the next rank's.
KERNEL(pull_after_turn) {
  Connection hccl(2);
  const uint32_t me = hccl.GetRankId();
  InitGlobalMemory(global<float>(hccl.GetWindowsInAddr(me)), 2048, me);
  hccl.Wait(hccl.AllReduce<true>(x, workspace, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM));
  TPipe pipe;
  LocalTensor<float> data = local<float>(pipe, 2048);
  DataCopy(data, global<float>(hccl.GetWindowsInAddr((me + 1) % hccl.GetRankDim())), 2048);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<float>(out), data, 2048);
  hccl.Finalize();
}

// Through the context's own fields and plain pointers, as older kernels do.
KERNEL(pointer_flag) {
  const auto* context = reinterpret_cast<uint64_t*>(GetHcclContext<HCCL_GROUP_ID_0>());
  const uint32_t me = context[2], ranks = context[2] >> 32;
  auto* next = reinterpret_cast<volatile int32_t*>(context[4 + (me + 1) % ranks]);
  auto* mine = reinterpret_cast<volatile int32_t*>(context[4 + me]);
  const auto clean = [&](volatile int32_t* flag) {
    if (variant < 2) return dcci(flag, variant == 0 ? SINGLE_CACHE_LINE : ENTIRE_DATA_CACHE);
    DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(global<int32_t>((GM_ADDR)flag));
  };
  *next = me + 10;
  clean(next);
  while (*mine == 0) clean(mine);
  global<int32_t>(out).SetValue(0, *mine);
}

// All ranks count themselves in rank 0's window, and poll the count through a plain pointer.
KERNEL(pointer_count) {
  Connection hccl;
  TPipe pipe;
  LocalTensor<int32_t> one = local<int32_t>(pipe, 8);
  Duplicate(one, 1, 8);
  PipeBarrier<PIPE_ALL>();
  SetAtomicAdd<int32_t>();
  DataCopy(global<int32_t>(hccl.GetWindowsInAddr(0)), one, 8);
  SetAtomicNone();
  PipeBarrier<PIPE_ALL>();
  auto* count = reinterpret_cast<volatile uint32_t*>(hccl.GetWindowsInAddr(0));
  while (*count < hccl.GetRankDim()) dcci(count, SINGLE_CACHE_LINE);
  global<int32_t>(out).SetValue(0, *count);
}

// As kernels for ascend910_93 find the next rank's windows. Writes 1 for each that is right.
KERNEL(context_of_a3) {
  Connection hccl;
  const auto* context = reinterpret_cast<GM_ADDR*>(GetHcclContext<HCCL_GROUP_ID_0>());
  const auto record = [&](uint32_t rank) {
    return reinterpret_cast<GM_ADDR*>(context[3320 / 8 + 2 * rank + 1]);
  };
  const uint32_t me = hccl.GetRankId(), next = (me + 1) % hccl.GetRankDim();
  GlobalTensor<int32_t> right = global<int32_t>(out);
  right.SetValue(0, context[4] == hccl.GetWindowsInAddr(me));
  const auto* named = reinterpret_cast<const HcclContextDef::HcclOpResParam*>(context);
  const auto* table = reinterpret_cast<const HcclContextDef::RemoteResPtr*>(
      reinterpret_cast<const uint8_t*>(context) + named->rWinStart);
  right.SetValue(1, reinterpret_cast<GM_ADDR>(table[next].nextDevicePtr->windowsIn) ==
                        hccl.GetWindowsInAddr(next));
  right.SetValue(2, record(next)[2] == hccl.GetWindowsOutAddr(next));
  WriteGmByPassDCache(reinterpret_cast<int32_t*>(record(next)[3]), 1);
  while (ReadGmByPassDCache(reinterpret_cast<int32_t*>(context[184 / 8])) == 0) continue;
}

KERNEL(window_size) {
  global<uint64_t>(out).SetValue(0, reinterpret_cast<uint64_t*>(GetHcclContext<0>())[3]);
}

// Rank 0 polls for a flag that never comes. After a time-out it also calls the other rank, each
// time.
KERNEL(calls_after_timeout) {
  Connection hccl;
  if (hccl.GetRankId() != 0) return;
  const int64_t start = GetSystemCycle();
  while (ReadGmByPassDCache(reinterpret_cast<int32_t*>(hccl.GetWindowsInAddr(0))) == 0) {
    if (GetSystemCycle() - start < 1000) continue;
    InitGlobalMemory(global<int32_t>(hccl.GetWindowsInAddr(1)), 8, GetBlockIdx());
  }
}

// Fills the whole of both windows of the next rank, which is more than one exchange carries.
KERNEL(fill_whole_windows) {
  Connection hccl(2);
  const uint32_t me = hccl.GetRankId(), next = (me + 1) % hccl.GetRankDim();
  InitGlobalMemory(global<int32_t>(hccl.GetWindowsInAddr(next)), variant, me + 10);
  InitGlobalMemory(global<int32_t>(hccl.GetWindowsOutAddr(next)), variant, me + 20);
  hccl.Wait(hccl.AllReduce<true>(x, workspace, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM));
  global<int32_t>(out).SetValue(0, global<int32_t>(hccl.GetWindowsInAddr(me)).GetValue(0));
  global<int32_t>(out).SetValue(1,
                                global<int32_t>(hccl.GetWindowsOutAddr(me)).GetValue(variant - 1));
  hccl.Finalize();
}

// Two ranks, or two cores of one, raise each other's flag and clear their own, `variant` times.
KERNEL(ping_pong) {
  Connection hccl;
  const uint32_t me = hccl.GetRankId() + GetBlockIdx();
  GlobalTensor<int32_t> flags = global<int32_t>(hccl.GetWindowsInAddr(0));
  GlobalTensor<int32_t> mine = flags[16 * me], theirs = flags[16 * (1 - me)];
  int32_t heard = 0;
  for (; heard < variant; ++heard) {
    if (me == 0) InitGlobalMemory(theirs, 8, 1);
    while (ReadGmByPassDCache(mine.GetPhyAddr()) == 0) continue;
    InitGlobalMemory(mine, 8, 0);
    if (me == 1) InitGlobalMemory(theirs, 8, 1);
  }
  if (GetBlockIdx() == 0) global<int32_t>(out).SetValue(0, heard);
}
