// One core sends a row of x and then a signal; another waits for the signal in one of many ways,
// and copies the row to its output. They are two cores of a rank, or one core each of two ranks.
#include "bench.h"

namespace {

enum Way {
  kVolatilePointer,
  kCleanFirst,
  kTwoFlagsOfALine,
  kUncached,
  kSmallCopy,
  kLargeCopy,
  kFloatSum,
  kFirstLookOutside,
  kLargeFirstLookOutside,
  kQueue,
  kUntilChanged,
  kCountsTries,
  kWatchesTheClock,
  kHeartbeat,
  kRepeatsAStore,
  kManyFlagsInTurn,
  kLapsAllDiffer,
  kTwoTestsOfAFlag,
};
enum Place { kInput, kWorkspace, kReadersWindow, kWritersWindow };

constexpr int kFlags = 2048;
constexpr float kSignal = 2;

struct Waiter {
  bool is_set(float flag) { return flag == kSignal; }
  float load(int index) {
    dcci(pointer + index, SINGLE_CACHE_LINE);
    return pointer[index];  // <loads>
  }
  float copy(int count) {
    DataCopy(ub, flags, count);  // <copies>
    PipeBarrier<PIPE_ALL>();
    return ub.GetValue(count - 1);
  }
  float sum() {
    copy(64);
    ReduceSum(ub[64], ub, ub[128], 64);
    return ub.GetValue(64);
  }
  float through_queue() {
    LocalTensor<float> tile = queue.AllocTensor<float>();
    DataCopy(tile, flags, 8);
    queue.EnQue(tile);
    tile = queue.DeQue<float>();
    const float flag = tile(0);
    queue.FreeTensor(tile);
    return flag;
  }

  void wait(Way way, __gm__ int32_t* spare) {
    uint32_t tries = 0;
    // clang-format off
    switch (way) {
      case kVolatilePointer: while (*pointer == 0) dcci(pointer, ENTIRE_DATA_CACHE); break;
      case kCleanFirst: while (!is_set(load(0))) continue; break;
      case kTwoFlagsOfALine: while (load(0) + pointer[1] != 2 * kSignal) continue; break;
      case kUncached: while (!is_set(ReadGmByPassDCache(flags.GetPhyAddr()))) continue; break;
      case kSmallCopy: while (!is_set(copy(8))) continue; break;
      case kLargeCopy: while (!is_set(copy(kFlags))) continue; break;
      case kFloatSum: while (sum() != 64 * kSignal) continue; break;
      case kFirstLookOutside:
      case kLargeFirstLookOutside:
        DataCopy(ub, flags, way == kFirstLookOutside ? 8 : kFlags);
        PipeBarrier<PIPE_ALL>();
        while (!is_set(ub(0))) copy(way == kFirstLookOutside ? 8 : kFlags);
        break;
      case kQueue: while (!is_set(through_queue())) continue; break;
      case kUntilChanged: while (load(0) == 0) continue; break;
      case kCountsTries: while (!is_set(load(0)) && ++tries != 0) continue; break;
      case kWatchesTheClock: while (!is_set(copy(8)) && GetSystemCycle() > 0) continue; break;
      case kHeartbeat: while (!is_set(load(0))) *spare = ++tries; break;
      case kRepeatsAStore: while (!is_set(load(0))) *spare = 1; break;
      case kManyFlagsInTurn: while (!is_set(load(16 * (tries++ % 100)))) continue; break;
      case kLapsAllDiffer: while (!is_set(load(0))) ub.SetValue(tries++ % 1000, 0); break;
      case kTwoTestsOfAFlag:
        while (load(0) != kSignal + 1) {
          if (is_set(*pointer)) break;
        }
        break;
    }
    // clang-format on
  }

  GlobalTensor<float> flags;
  volatile __gm__ float* pointer = flags.GetPhyAddr();
  TPipe pipe = {};
  LocalTensor<float> ub = local<float>(pipe, kFlags);
  TQue<TPosition::VECIN, 1> queue = {};
};

void copy_row(const LocalTensor<float>& ub, GM_ADDR to, GM_ADDR from) {
  DataCopy(ub, global<float>(from), 64);
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<float>(to), ub, 64);
  PipeBarrier<PIPE_ALL>();
}

}  // namespace

// `variant` has the digits: never signals, the sender is 0 or 1, the place, and two for the way.
// Between cores, `out` holds the row and then stands in for a large workspace; y is the input.
KERNEL(hand_over) {
  const Way way = Way(variant % 100);
  const Place place = Place(variant / 100 % 10);
  const int sender = variant / 1000 % 10;
  int me = GetBlockIdx();
  GM_ADDR letter = workspace;
  GM_ADDR flags = place == kInput ? y : out + 256;
  if (place >= kReadersWindow) {
    Connection hccl;
    me = hccl.GetRankId();
    letter = hccl.GetWindowsInAddr(1 - sender);
    flags = hccl.GetWindowsOutAddr(place == kReadersWindow ? 1 - sender : sender);
  }
  Waiter waiter{global<float>(flags)};
  waiter.pipe.InitBuffer(waiter.queue, 3, 32);
  if (me != sender) {
    waiter.wait(way, reinterpret_cast<__gm__ int32_t*>(workspace + 1024));
    return copy_row(waiter.ub, out, letter);
  }
  if (variant >= 10000) return;
  copy_row(waiter.ub, letter, x);
  InitGlobalMemory(waiter.flags, kFlags, kSignal);
}

// Both cores of rank 0 keep storing while they wait for rank 1.
KERNEL(two_heartbeats) {
  Connection hccl;
  Waiter waiter{global<float>(hccl.GetWindowsInAddr(0))};
  if (hccl.GetRankId() == 0) {
    waiter.wait(kHeartbeat, reinterpret_cast<__gm__ int32_t*>(workspace + 64 * GetBlockIdx()));
  } else if (GetBlockIdx() == 0) {
    InitGlobalMemory(waiter.flags, 8, kSignal);
  }
}

// Core 0 compares all pairs of numbers of x before it signals, while the others poll.
KERNEL(long_computation) {
  Waiter waiter{global<float>(y)};
  if (GetBlockIdx() != 0) return waiter.wait(kCleanFirst, nullptr);
  const auto* numbers = reinterpret_cast<__gm__ int32_t*>(x);
  int32_t smaller = 0;
  for (int i = 0; i < variant; ++i) {
    for (int j = 0; j < variant; ++j) smaller += numbers[j] < numbers[i];
  }
  global<int32_t>(out).SetValue(0, smaller);
  InitGlobalMemory(waiter.flags, 8, kSignal);
}

// A count and indices go from one core or rank to another, as in an MoE dispatch. `variant` has the
// digits: there is no barrier, the sender is 0 or 1, the place, and how the receiver reads them.
KERNEL(counts) {
  const int way = variant % 10, place = variant / 10 % 10, sender = variant / 100 % 10;
  TPipe pipe;
  LocalTensor<int32_t> ub = local<int32_t>(pipe, 64);
  int me = GetBlockIdx();
  GlobalTensor<int32_t> table = global<int32_t>(y), signal = global<int32_t>(y)[128];
  if (place >= kReadersWindow) {
    Connection hccl;
    me = hccl.GetRankId();
    table = global<int32_t>(hccl.GetWindowsInAddr(place == kReadersWindow ? 1 - sender : sender));
    signal = global<int32_t>(hccl.GetWindowsOutAddr(1 - sender));
  }
  const auto load = [](const GlobalTensor<int32_t>& from) {
    return ReadGmByPassDCache(from.GetPhyAddr());  // <reads in a helper>
  };
  if (me == sender) {
    // Signalling too early makes the receiver's read come after the write, and yet not follow it.
    if (variant >= 1000) InitGlobalMemory(signal[8], 8, 1), InitGlobalMemory(signal, 8, 1);
    InitGlobalMemory(table, 64, 5);  // <writes counts>
    if (variant < 1000) InitGlobalMemory(signal, 8, 1);
    return;
  }
  [&] {
    while (load(signal) == 0) continue;
  }();
  int32_t sum = 0;
  if (way == 0) sum = table.GetValue(0);
  if (way == 1) sum = *table.GetPhyAddr(3);
  if (way == 2) sum = load(table);
  if (way == 3) DataCopy(ub, table, 64), sum = ub.GetValue(7);
  for (int i = 0; way == 4 && i < 64; ++i) sum = table.GetValue(i);
  for (int i = 0; way == 5 && i < 64; ++i) ub.SetValue(i, sum = table.GetValue(0));
  global<int32_t>(out).SetValue(0, sum);
}

// Every rank counts itself in rank 0's window, and waits until the count is a multiple of all.
KERNEL(counting_barrier) {
  Connection hccl;
  TPipe pipe;
  LocalTensor<int32_t> one = local<int32_t>(pipe, 8);
  const GlobalTensor<int32_t> count = global<int32_t>(hccl.GetWindowsInAddr(0));
  Duplicate(one, 1, 8);
  PipeBarrier<PIPE_ALL>();
  SetAtomicAdd<int32_t>();
  DataCopy(count, one, 8);
  SetAtomicNone();
  PipeBarrier<PIPE_ALL>();
  const uint32_t all = hccl.GetRankDim() * GetBlockNum();
  int32_t seen;
  while ((seen = ReadGmByPassDCache(count.GetPhyAddr())) % all != 0) continue;
  global<int32_t>(out).SetValue(16 * GetBlockIdx(), seen);
}

// A core polls its own signal, and clears it. Variant 1 has a barrier in its loop; 2 has no loop.
KERNEL(own_signal) {
  Connection hccl;
  TPipe pipe;
  LocalTensor<int32_t> values = local<int32_t>(pipe, 16), seen = local<int32_t>(pipe, 8);
  const GlobalTensor<int32_t> flag = global<int32_t>(hccl.GetWindowsInAddr(0));
  Duplicate(values, 1, 8), Duplicate(values[8], 0, 8);
  PipeBarrier<PIPE_ALL>();
  DataCopy(flag, values, 8);
  do {
    DataCopy(seen, flag, 8);  // <reads its own signal>
    variant == 1 ? PipeBarrier<PIPE_ALL>() : sync<HardEvent::MTE2_S>();
  } while (seen.GetValue(0) == 0 && variant != 2);
  if (variant != 2) DataCopy(flag, values[8], 8);
}
