// What one chip's Hccl server does and another's does not, such as reading a send buffer early.
#include "bench.h"

enum Form {
  kRepeated,
  kPreparedTogether,
  kPreparedBeforeWait,
  kPreparedAfterWait,
  kPreparedWhenWritten,
  kOneTurnAhead,
  kFinishedInput,
  kOtherType,
  kAllReduce,
  kWrittenLate,
};

// Two turns, from the workspace. `variant` is 100 times the HcclDataType, plus the Form.
KERNEL(two_turns) {
  constexpr uint32_t kBytes = 64;
  const int form = variant % 100;
  const auto type = static_cast<HcclDataType>(variant / 100);
  const uint64_t count = kBytes / (type == HCCL_DATA_TYPE_FP32 ? 4 : 2);
  Connection hccl(form == kAllReduce ? 2 : 6);
  TPipe pipe;
  LocalTensor<uint8_t> data = local<uint8_t>(pipe, 2 * kBytes);
  DataCopy(data, global<uint8_t>(x), 2 * kBytes);
  PipeBarrier<PIPE_ALL>();

  const auto make = [&](uint32_t turn) {
    DataCopy(global<uint8_t>(workspace)[turn * kBytes], data[turn * kBytes], kBytes);  // <makes>
    PipeBarrier<PIPE_ALL>();
  };
  const auto prepare = [&](uint32_t turn, uint8_t repeat) {
    GM_ADDR from = (form == kFinishedInput ? x : workspace) + turn * kBytes;
    GM_ADDR to = out + turn * kBytes;
    const HcclDataType own = form == kOtherType && turn == 1 ? HCCL_DATA_TYPE_BFP16 : type;
    if (form == kAllReduce) return hccl.AllReduce(from, to, count, own, HCCL_REDUCE_SUM, repeat);
    return hccl.AllGather(from, to, count, own, 2 * count, repeat);  // <gathers>
  };

  const bool repeats = form == kRepeated || form == kOneTurnAhead || form == kFinishedInput ||
                       form == kAllReduce || form == kWrittenLate;
  const HcclHandle first = prepare(0, repeats ? 2 : 1);
  HcclHandle second = form == kPreparedTogether || form == kOtherType ? prepare(1, 1) : first;
  make(0);
  if (form == kOneTurnAhead) make(1);
  hccl.Commit(first);
  if (form == kPreparedBeforeWait) second = prepare(1, 1);
  if (form != kPreparedWhenWritten) hccl.Wait(first);
  if (form == kPreparedAfterWait) second = prepare(1, 1);
  if (form != kOneTurnAhead && form != kWrittenLate) make(1);
  if (form == kPreparedWhenWritten) second = prepare(1, 1);
  hccl.Commit(second);
  if (form == kWrittenLate) make(1);
  if (form == kPreparedWhenWritten) hccl.Wait(first);
  hccl.Wait(second);
  hccl.Finalize();
}

// Two turns of `variant` halves each, gathered in place. Only their first bytes are made.
KERNEL(long_turns) {
  Connection hccl(6);
  TPipe pipe;
  LocalTensor<half> data = local<half>(pipe, 16);
  Duplicate(data, half(1), 16);
  PipeBarrier<PIPE_ALL>();
  GM_ADDR mine = out + hccl.GetRankId() * 2 * variant * sizeof(half);
  const HcclHandle handle = hccl.AllGather(mine, out, variant, HCCL_DATA_TYPE_FP16, 2 * variant, 2);
  for (int turn = 0; turn < 2; ++turn) {
    DataCopy(global<half>(mine)[turn * variant], data, 16);
    PipeBarrier<PIPE_ALL>();
    hccl.Commit(handle);
  }
  hccl.Wait(handle);
  hccl.Wait(handle);
  hccl.Finalize();
}

// The second turn sends what the first receives from rank 0.
KERNEL(relay) {
  Connection hccl(6);
  const HcclHandle first = hccl.AllGather<true>(x, out, 32, HCCL_DATA_TYPE_FP16, 64);  // <receives>
  const HcclHandle second = hccl.AllGather<true>(out, out + 64, 32, HCCL_DATA_TYPE_FP16, 64);
  hccl.Wait(first);
  hccl.Wait(second);
  hccl.Finalize();
}

// `variant` is the HcclDataType.
KERNEL(gathers_one) {
  Connection hccl(6);
  hccl.Wait(hccl.AllGather<true>(x, out, 1, static_cast<HcclDataType>(variant), 0));
  hccl.Finalize();
}

KERNEL(asks_for_a_window) {
  Connection hccl;
  hccl.GetWindowsInAddr(0);  // <window>
}

// Its launch has an empty name for its group.
KERNEL(connects) { Connection hccl; }
