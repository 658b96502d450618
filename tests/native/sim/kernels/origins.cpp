// Accesses that leave their object for another, what follows from them, and their harmless kin.
#include "bench.h"
#include "sim/ub_distances.h"

struct Tiles {
  TPipe pipe;
  LocalTensor<int32_t> a = local<int32_t>(pipe, 64);
  LocalTensor<int32_t> b = local<int32_t>(pipe, 64);

  explicit Tiles(int32_t value = 7) {
    Duplicate(a, value, 64);
    Duplicate(b, value, 64);
    PipeBarrier<PIPE_ALL>();
  }
};

// An input holds a byte offset, as the caller's own addresses would give it.
int64_t offset_in(GM_ADDR input) { return global<int64_t>(input).GetValue(0); }

KERNEL(jumps_from_out) {
  Tiles tiles;
  const int64_t offset = offset_in(x);
  // clang-format off
  if (variant == 0) DataCopy(global<int32_t>(out)[offset / 4], tiles.a, 8);  // <jump 0>
  if (variant == 1) DataCopy(global<int32_t>(out + offset), tiles.a, 8);  // <jump 1>
  if (variant == 2) DataCopy(tiles.a, global<int32_t>(out + offset), 8);  // <jump 2>
  if (variant == 3) global<int32_t>(out + offset).SetValue(0, 1);  // <jump 3>
  if (variant == 4) *reinterpret_cast<__gm__ int32_t*>(out + offset) = 1;  // <jump 4>
  if (variant == 5) tiles.a.SetValue(0, *reinterpret_cast<__gm__ int32_t*>(out + offset));  // <jump 5>
  if (variant == 6) Connection(6).AllGather<true>(y, out + offset, 8, HCCL_DATA_TYPE_INT32, 0);  // <jump 6>
  // clang-format on
}

// Each rank signals to the next at the offset, and waits for its own signal. Variant 1 adds faults
// that have nothing to do with that. As variant 2 only rank 0 strays.
KERNEL(signals_at_an_offset) {
  Tiles tiles;
  Connection hccl;
  const int64_t offset = variant == 2 && hccl.GetRankId() != 0 ? 0 : offset_in(x);
  GM_ADDR next = hccl.GetWindowsInAddr((hccl.GetRankId() + 1) % hccl.GetRankDim());
  if (variant == 1) {
    DataCopy(tiles.b, global<int32_t>(y), 8);
    DataCopy(global<int32_t>(out), tiles.b, 8);  // <races by itself>
  }
  DataCopy(global<int32_t>(next + offset), tiles.a, 8);  // <signals>
  PipeBarrier<PIPE_ALL>();
  GM_ADDR mine = hccl.GetWindowsInAddr(hccl.GetRankId()) + (variant == 2 ? 0 : offset);
  do {
    DataCopy(tiles.a, global<int32_t>(mine), 8);
    PipeBarrier<PIPE_ALL>();
  } while (tiles.a.GetValue(0) != 7);
}

KERNEL(batch_past_a_window) {
  Connection hccl(18);
  GM_ADDR target = hccl.GetWindowsInAddr(1 - hccl.GetRankId()) + offset_in(x);
  const uint64_t item[] = {uint64_t(hccl.GetWindowsOutAddr(hccl.GetRankId())), uint64_t(target), 8,
                           uint64_t{1 - hccl.GetRankId()} << 32 | HCCL_DATA_TYPE_INT32};
  for (int i = 0; i < 4; ++i) WriteGmByPassDCache((__gm__ uint64_t*)workspace + i, item[i]);
  hccl.BatchWrite<true>(workspace, 1);
  hccl.Finalize();
}

KERNEL(strays_and_skips_a_barrier) {
  Tiles tiles;
  if (GetBlockIdx() == 0) return DataCopy(global<int32_t>(out)[1024], tiles.a, 8);
  SyncAll();
}

KERNEL(loses_a_store) {
  Tiles tiles;
  DataCopy(global<int32_t>(workspace)[1024], tiles.a, 8);  // <is lost>
  PipeBarrier<PIPE_ALL>();
  DataCopy(tiles.a, global<int32_t>(workspace), 8);
  DataCopy(tiles.b, global<int32_t>(out), 8);  // <was never written>
}

KERNEL(overruns_into_a_busy_buffer) {
  Tiles tiles;
  DataCopy(global<int32_t>(out), tiles.b, 64);
  Duplicate(tiles.a, 1, 72);  // <overruns>
}

KERNEL(frees_to_another_queue) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> first, second;
  pipe.InitBuffer(first, 1, 32);
  pipe.InitBuffer(second, 1, 32);
  for (int i = 0; i < 2; ++i) second.FreeTensor(first.AllocTensor<float>());
}

KERNEL(jumps_in_ub) {
  Tiles tiles;
  auto* a = reinterpret_cast<__ubuf__ int32_t*>(tiles.a.GetPhyAddr());
  auto* b = reinterpret_cast<__ubuf__ int32_t*>(tiles.b.GetPhyAddr());
  const uint32_t apart = (tiles.b.GetPhyAddr() - tiles.a.GetPhyAddr()) / sizeof(int32_t);
  b[1] = apart;
  global<int32_t>(out).SetValue(0, tiles.b.GetValue(1));
  if (variant == 1) a[70] = 1;                                    // <in UB 1>
  if (variant == 2) (&tiles.b(0))[-3] = 1;                        // <in UB 2>
  if (variant == 3) Duplicate(tiles.a[64], 1, 8);                 // <in UB 3>
  if (variant == 4) vector_dup(a + 64, 1, 1, 1, 1, 8, 8);         // <in UB 4>
  if (variant == 5) tiles.b.SetValue(0, b[int32_t(-apart) + 1]);  // <in UB 5>
}

KERNEL(stores_into_an_input) {
  Tiles tiles;
  if (variant == 0) DataCopy(global<int32_t>(x), tiles.a, 8);   // <input 0>
  if (variant == 1) global<int32_t>(x).SetValue(0, 7);          // <input 1>
  if (variant == 2) *reinterpret_cast<__gm__ int32_t*>(x) = 7;  // <input 2>
  if (variant != 3) return;
  Connection hccl(6);
  hccl.Wait(hccl.AllGather<true>(y, x, 8, HCCL_DATA_TYPE_INT32, 0));  // <input 3>
  hccl.Finalize();
}

// Core 1 stores what core 0 has read last, after a barrier unless `variant`.
KERNEL(stores_after_many_reads) {
  GlobalTensor<int32_t> input = global<int32_t>(x);
  for (int i = 0; i < 70000 && GetBlockIdx() == 0; ++i) input.GetValue(i);
  if (!variant) SyncAll();
  for (int i = 0; i < 70000 && GetBlockIdx() == 1; ++i) global<int32_t>(y).GetValue(i);
  if (GetBlockIdx() == 1) input.SetValue(69999, 0);
}

KERNEL(stores_bytes) {
  Tiles tiles;
  GM_ADDR target = variant < 0 ? y : out;
  const uint32_t bytes = variant < 0 ? -variant : variant;
  DataCopyPad(global<uint8_t>(target), tiles.a.ReinterpretCast<uint8_t>(), {1, bytes, 0, 0, 0});
}

KERNEL(stores_one_element) {
  global<int32_t>(out).SetValue(variant, 1);
  reinterpret_cast<__gm__ int32_t*>(out)[variant] = 1;
  global<int32_t>(out)(variant) = 1;
}

// The last buffer has 64 bytes of room. The kernel fills `variant` elements of it.
template <bool kInPool>
void reserve_too_much(int variant) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC> pool;
  TQue<TPosition::VECOUT, 1> last;
  if (kInPool) {
    pipe.InitBufPool(pool, 64);
    pool.InitBuffer(last, 1, 1 << 20);
  } else {
    local<uint8_t>(pipe, 192 * 1024 - 64);
    pipe.InitBuffer(last, 1, 1 << 20);
  }
  LocalTensor<int32_t> tensor = last.AllocTensor<int32_t>();
  Duplicate(tensor, 1, variant);  // <fills>
  last.FreeTensor(tensor);
}
KERNEL(reserves_past_ub) { reserve_too_much<false>(variant); }
KERNEL(reserves_past_a_pool) { reserve_too_much<true>(variant); }

KERNEL(reads_after_free) {
  TPipe pipe;
  TQue<TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 1, 32);
  LocalTensor<int32_t> kept = queue.AllocTensor<int32_t>();
  Duplicate(kept, 5, 8);
  queue.EnQue(kept);
  kept = queue.DeQue<int32_t>();
  queue.FreeTensor(kept);
  if (variant == 3) pipe.Reset(), Duplicate(local<int32_t>(pipe, 8), 6, 8), PipeBarrier<PIPE_ALL>();
  DataCopy(global<int32_t>(out), kept, 8);  // <reads freed>
  if (variant == 0 || variant == 3) return;
  if (variant == 1) PipeBarrier<PIPE_ALL>();
  LocalTensor<int32_t> next = queue.AllocTensor<int32_t>();
  Duplicate(next, 6, 8);
  queue.FreeTensor(next);
}

KERNEL(resets) {
  TPipe pipe;
  LocalTensor<int32_t> old = local<int32_t>(pipe, 8);
  Duplicate(old, 5, 8);
  sync<HardEvent::V_MTE3>();
  DataCopy(global<int32_t>(out), old, 8);
  if (!variant) PipeBarrier<PIPE_ALL>();
  pipe.Reset();
  Duplicate(local<int32_t>(pipe, 8), 6, 8);  // <after Reset>
}

// Every core stores a 1. As variant 2 the values differ, and as 3 one core stores something more.
KERNEL(all_store_a_scalar) {
  GlobalTensor<int32_t> flag = global<int32_t>(out);
  if (GetBlockIdx() == 0) {
    for (int i = 0; i < 8; ++i) flag.SetValue(i, 0);
    DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(flag);
  }
  SyncAll();
  if (variant == 1) *flag.GetPhyAddr() = 1;
  if (variant != 1) flag.SetValue(0, variant == 2 ? 1 + GetBlockIdx() : 1);
  if (variant == 3 && GetBlockIdx() == 1) flag.SetValue(1, 1);
}

KERNEL(through_a_function_pointer) {
  TPipe pipe;
  LocalTensor<float> row = local<float>(pipe, 8);
  void (*fill)(const LocalTensor<float>&, const float&, const int32_t&) = Duplicate<float>;
  fill(row, 1, 16);  // <calls the pointer>
}

KERNEL(measures_ub) {
  comm_ops::sim::keep_ub_distances();
  Tiles tiles;
  global<int64_t>(out).SetValue(0, tiles.b.GetPhyAddr() - tiles.a.GetPhyAddr());
}

// `x` holds the address that the caller has for `y`.
KERNEL(follows_the_callers_address) {
  Tiles tiles;
  DataCopy(tiles.a, global<int32_t>(reinterpret_cast<GM_ADDR>(offset_in(x)))[variant], 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<int32_t>(out), tiles.a, 8);
}

// `out` may lie anywhere in `x`.
KERNEL(reads_what_it_stored) {
  global<int32_t>(out).SetValue(0, 5);
  global<int32_t>(out).SetValue(1, global<int32_t>(x).GetValue(variant));
}

// Each rank leaves its `x` in its own window, for the next rank to read after a signal. Variant 1
// does not wait for that.
KERNEL(reads_a_peers_window) {
  Tiles tiles;
  Connection hccl;
  const int me = hccl.GetRankId(), ranks = hccl.GetRankDim();
  DataCopy(tiles.b, global<int32_t>(x), 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<int32_t>(hccl.GetWindowsOutAddr(me) + (1 << 20)), tiles.b, 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<int32_t>(hccl.GetWindowsInAddr((me + 1) % ranks)), tiles.a, 8);
  PipeBarrier<PIPE_ALL>();
  while (variant == 0) {
    DataCopy(tiles.a, global<int32_t>(hccl.GetWindowsInAddr(me)), 8);
    PipeBarrier<PIPE_ALL>();
    if (tiles.a.GetValue(0) == 7) break;
  }
  GM_ADDR previous = hccl.GetWindowsOutAddr((me + ranks - 1) % ranks);
  DataCopy(tiles.b, global<int32_t>(previous + (1 << 20)), 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<int32_t>(out), tiles.b, 8);
}
