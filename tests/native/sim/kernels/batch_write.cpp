// An all-to-all through Hccl::BatchWrite, with the items of ascend910b or of ascend910_93.
#include "bench.h"

enum Mistake {
  kNone,
  kReusesAfterWait,
  kNeverWaitsAtAll,
  kKeepsWriting,
  kReusesSource,
  kReusesItems,
  kFillsLate,
  kNoPolling,
  kTrustsWait,
  kOwnRank,
  kWrongRank,
  kFromWorkspace,
  kSecondQueue,
};

constexpr uint32_t kFloats = 2048;
constexpr uint32_t kMessageBytes = 4 * kFloats + 32;  // the data, then a flag

template <bool kIsA3>
void store_item(GlobalTensor<uint64_t> items, uint32_t index, GM_ADDR from, GM_ADDR to,
                uint64_t rank) {
  const uint64_t of_a2[] = {uint64_t(from), uint64_t(to), kMessageBytes / 2,
                            rank << 32 | HCCL_DATA_TYPE_FP16};
  const uint64_t of_a3[] = {0, 0, 0, uint64_t{kMessageBytes} << 32, uint64_t(from), uint64_t(to),
                            0, 0};
  constexpr uint32_t kWords = kIsA3 ? 8 : 4;
  for (uint32_t word = 0; word < kWords; ++word) {
    const uint64_t value = (kIsA3 ? of_a3 : of_a2)[word];
    WriteGmByPassDCache(items.GetPhyAddr(index * kWords + word), value);  // <stores item>
  }
}

// Every rank sends all others the number in `x` plus the launch's, and writes what it gets to
// `out`.
template <bool kIsA3>
void exchange(GM_ADDR x, GM_ADDR out, GM_ADDR workspace, int mistake) {
  Connection hccl(18);
  const uint32_t me = hccl.GetRankId(), ranks = hccl.GetRankDim();
  auto* counter = reinterpret_cast<int32_t*>(hccl.GetWindowsOutAddr(me));
  const int32_t launch = ReadGmByPassDCache(counter) + 1;
  WriteGmByPassDCache(counter, launch);
  const uint32_t half = (1 + launch % 2) << 20;

  GM_ADDR source = hccl.GetWindowsOutAddr(me) + half;
  const auto fill = [&](float value) {
    InitGlobalMemory(global<float>(source), kFloats, value);  // <fills source>
    InitGlobalMemory(global<int32_t>(source + 4 * kFloats), 8, launch);
  };
  const auto list_items = [&](GM_ADDR from) {
    uint32_t count = 0;
    for (uint32_t peer = 0; peer < ranks; ++peer) {
      if (peer == me && mistake != kOwnRank) continue;
      GM_ADDR target = hccl.GetWindowsInAddr(peer) + half + me * kMessageBytes;
      store_item<kIsA3>(global<uint64_t>(workspace), count++, from, target,
                        mistake == kWrongRank ? (peer + 1) % ranks : peer);
    }
    return count;
  };
  const float value = global<float>(x).GetValue(0) + launch;
  if (mistake != kFillsLate) fill(value);
  const uint32_t count = list_items(mistake == kFromWorkspace ? workspace : source);
  const uint16_t queue = mistake == kSecondQueue;
  const HcclHandle handle = hccl.BatchWrite<true>(workspace, count, queue);  // <sends>
  if (mistake == kFillsLate) fill(value);
  if (mistake == kReusesAfterWait || mistake == kTrustsWait) hccl.Wait(handle);
  if (mistake == kReusesAfterWait || mistake == kReusesSource) fill(-1);
  if (mistake == kReusesAfterWait || mistake == kReusesItems) {
    source += kMessageBytes;
    fill(-1);
    list_items(source);
  }

  TPipe pipe;
  LocalTensor<float> data = local<float>(pipe, kFloats);
  const bool polls = mistake != kNoPolling && mistake != kTrustsWait;
  int32_t attempts = 0;
  for (uint32_t peer = 0; peer < ranks; ++peer) {
    if (peer == me) continue;
    GM_ADDR message = hccl.GetWindowsInAddr(me) + half + peer * kMessageBytes;
    while (polls && ReadGmByPassDCache(reinterpret_cast<int32_t*>(message) + kFloats) != launch) {
      if (mistake != kKeepsWriting) continue;
      WriteGmByPassDCache(counter + 16, ++attempts);
      for (int look = 0; look < 2; ++look) ReadGmByPassDCache(counter);  // lets the ranks meet
    }
    DataCopy(data, global<float>(message), kFloats);  // <reads message>
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<float>(out)[8 * peer], data, 8);
    PipeBarrier<PIPE_ALL>();
  }
  mistake == kNeverWaitsAtAll ? hccl.Finalize<false>() : hccl.Finalize();
}

KERNEL(on_a2) { exchange<false>(x, out, workspace, variant); }
KERNEL(on_a3) { exchange<true>(x, out, workspace, variant); }
