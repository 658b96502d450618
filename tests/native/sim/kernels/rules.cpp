// Kernels that are correct as variant 0 and break one rule as variant 1, at the marked line.
#include "bench.h"

struct Row {
  TPipe pipe;
  LocalTensor<int32_t> a = local<int32_t>(pipe, 64);
  LocalTensor<int32_t> b = local<int32_t>(pipe, 64);
};

KERNEL(vector_after_vector) {
  Row row;
  Duplicate(row.a, 1, 64);
  if (!variant) PipeBarrier<PIPE_V>();
  Adds(row.b, row.a, 1, 64);  // <vector_after_vector>
}

KERNEL(scalar_after_load) {
  Row row;
  DataCopy(row.a, global<int32_t>(x), 64);
  if (!variant) sync<HardEvent::MTE2_S>();
  row.a.GetValue(3);  // <scalar_after_load>
}

KERNEL(store_after_scalar) {
  Row row;
  for (int i = 0; i < 8; ++i) row.a(i) = -1;
  if (!variant) sync<HardEvent::S_MTE3>();
  DataCopy(global<int32_t>(out), row.a, 8);  // <store_after_scalar>
}

// The compiler's flag before the scalar read covers both fills, but not one that comes later.
KERNEL(fill_after_scalar_read) {
  Row row;
  Duplicate(row.a, 1, 64);
  if (!variant) Duplicate(row.b, 2, 64);
  row.a.GetValue(0);
  if (variant) Duplicate(row.b, 2, 64);
  DataCopy(global<int32_t>(out), row.b, 64);  // <fill_after_scalar_read>
}

// GatherMask returns a count, so the scalar unit waits for it and for the vector work before it.
KERNEL(load_after_gather_mask) {
  Row row;
  uint64_t kept = 32;
  Duplicate(row.a, 1, 64);
  if (!variant) GatherMask(row.b, row.a, 1, false, 0, {1, 1, 8, 0}, kept);
  DataCopy(row.a, global<int32_t>(x), kept);  // <load_after_gather_mask>
}

// Variant 1 stores past the buffer, variant 2 reads there, and variant 3 stores past the output.
KERNEL(reference_past_the_end) {
  Row row;
  Duplicate(row.b, 1, 64);
  if (variant == 1) row.a(64) = 5;
  if (variant == 2) global<int32_t>(out).SetValue(0, row.a(64));
  if (variant == 3) global<int32_t>(out)(1024) = 5;
}

// Only variant 1 uses the part that the buffer does not have.
KERNEL(tensor_longer_than_its_buffer) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 256);
  LocalTensor<int32_t> tensor = buffer.GetWithOffset<int32_t>(64, 128);  // <asks for too much>
  Duplicate(tensor, 1, 32 + variant);                                    // <uses too much>
}

KERNEL(overlapping_stores) {
  Row row;
  DataCopy(row.a, global<int32_t>(x), 64);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<int32_t>(out), row.a, 16);
  if (!variant) PipeBarrier<PIPE_MTE3>();
  DataCopy(global<int32_t>(out)[8], row.a, 16);  // <overlapping_stores>
}

KERNEL(flag_set_twice) {
  SetFlag<HardEvent::V_MTE3>(1);
  if (!variant) WaitFlag<HardEvent::V_MTE3>(1);
  SetFlag<HardEvent::V_MTE3>(1);  // <flag_set_twice>
  WaitFlag<HardEvent::V_MTE3>(1);
}

KERNEL(flag_set_and_awaited_twice) {
  SetFlag<HardEvent::V_MTE3>(1);
  if (variant) SetFlag<HardEvent::V_MTE3>(1);  // <flag_set_and_awaited_twice>
  WaitFlag<HardEvent::V_MTE3>(1);
  if (variant) WaitFlag<HardEvent::V_MTE3>(1);
}

template <class T>
void divide(GlobalTensor<int32_t>& results, int place, T number, T divisor) {
  results.SetValue(place, number % divisor + number / divisor);  // <divides>
}

KERNEL(divisions) {
  GlobalTensor<int32_t> results = global<int32_t>(out);
  divide<uint8_t>(results, 0, 7, variant);
  divide<uint16_t>(results, 1, 7, variant);
  divide<int32_t>(results, 2, 7, variant);
  divide<uint32_t>(results, 3, 7, variant);
  divide<int64_t>(results, 4, 7, variant);
  divide<uint64_t>(results, 5, 7, variant);
  results.SetValue(6, 1);
}

KERNEL(flag_left_set) {
  SetFlag<HardEvent::V_MTE3>(1);  // <flag_left_set>
  if (!variant) WaitFlag<HardEvent::V_MTE3>(1);
}

KERNEL(flag_of_another_id) {
  SetFlag<HardEvent::V_MTE3>(1);
  WaitFlag<HardEvent::V_MTE3>(1 + variant);  // <flag_of_another_id>
}

KERNEL(cross_core_flag_left_set) {
  CrossCoreSetFlag<0, PIPE_MTE3>(1);  // <cross_core_flag_left_set>
  if (!variant) CrossCoreWaitFlag(1);
}

KERNEL(shifted_in_place) {
  Row row;
  Duplicate(row.a, 1, 64);
  Adds(row.a, row.a[8 * variant], 1, 32);  // <shifted_in_place>
}

// Computing on a tail's padding is fine until the result is used.
KERNEL(padding_in_a_sum) {
  Row row;
  LocalTensor<float> a = row.a.ReinterpretCast<float>();
  Duplicate(a, 1, 60);
  Muls(a, a, 2, 64);  // <padding_in_a_sum>
  ReduceSum(a, a, a, 60 + variant);
  a.GetValue(0);
}

// The first call of the line meets only padding.
KERNEL(padding_of_a_whole_tile) {
  Row row;
  Duplicate(row.a, 1, 20);
  for (int at = 32; at >= 0; at -= 32) {
    Adds(row.b[at], row.a[at], 1, 32);  // <padding_of_a_whole_tile>
  }
  row.b.GetValue(variant ? 40 : 19);
}

KERNEL(operand_never_written) {
  Row row;
  Duplicate(row.a, 1, 64);
  Add(row.a, row.a, variant ? row.b : row.a, 64);  // <operand_never_written>
}

KERNEL(event_id_out_of_range) {
  SetFlag<HardEvent::MTE2_V>(variant ? 5658 : 2);  // <event_id_out_of_range>
  WaitFlag<HardEvent::MTE2_V>(2);
}

// A running sum is spoilt only from the padding onwards.
KERNEL(padding_in_a_running_sum) {
  Row row;
  LocalTensor<float> a = row.a.ReinterpretCast<float>(), b = row.b.ReinterpretCast<float>();
  Duplicate(a, 1, 5);
  CumSum(b, b[8], a, {1, 8});  // <padding_in_a_running_sum>
  b.GetValue(4 + variant);
}

KERNEL(load_past_the_padding) {
  Row row;
  DataCopy(row.a, global<int32_t>(y), 8 + 8 * variant);  // <load_past_the_padding>
}

KERNEL(atomic_add_to_nothing) {
  Row row;
  if (!variant) InitGlobalMemory(global<int32_t>(workspace), 8, 0);
  DataCopy(row.a, global<int32_t>(x), 8);
  sync<HardEvent::MTE2_MTE3>();
  SetAtomicAdd<int32_t>();
  DataCopy(global<int32_t>(workspace), row.a, 8);  // <atomic_add_to_nothing>
  SetAtomicNone();
}

KERNEL(second_pipe) {
  TPipe first;
  if (!variant) first.Destroy();
  TPipe second;  // <second_pipe>
}

KERNEL(copied_pipe) {
  TPipe first;
  if (!variant) first.Destroy();
  const TPipe copy = first;  // <copied_pipe>
}

KERNEL(full_queue) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  queue.EnQue(queue.AllocTensor<half>());
  if (!variant) queue.FreeTensor(queue.DeQue<half>());
  LocalTensor<half> second = queue.AllocTensor<half>();
  if (!queue.EnQue(second)) queue.FreeTensor(second);  // <full_queue>
  queue.FreeTensor(queue.DeQue<half>());
}

// The tensor is left in its queue, or as variant 1 only never freed.
KERNEL(leaks) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 1, 32);
  queue.EnQue(queue.AllocTensor<half>());
  if (variant) queue.DeQue<half>();
}

// The rest run on two cores.

void clean(const GlobalTensor<int32_t>& tensor) {
  DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(tensor);
}

KERNEL(store_left_in_cache) {
  GlobalTensor<int32_t> cell = global<int32_t>(workspace);
  if (GetBlockIdx() == 0) cell.SetValue(0, 5);  // <store_left_in_cache>
  if (!variant) clean(cell);
  SyncAll();
  cell.GetValue(0);
}

KERNEL(load_from_stale_cache) {
  GlobalTensor<int32_t> cell = global<int32_t>(workspace);
  for (int round = 0; round < 2; ++round) {
    if (GetBlockIdx() == 0) cell.SetValue(0, round), clean(cell);
    SyncAll();
    if (!variant) clean(cell);
    cell.GetValue(0);  // <load_from_stale_cache>
    SyncAll();
  }
}

KERNEL(one_cache_line) {
  global<int32_t>(out).SetValue(GetBlockIdx() * (variant ? 1 : 16), 1);  // <one_cache_line>
}

// Core 1 hands core 0 a row, and says so with a flag in the workspace.
KERNEL(flag_in_gm) {
  Row row;
  GlobalTensor<int32_t> flag = global<int32_t>(workspace);
  GlobalTensor<float> letter = global<float>(workspace)[64];
  if (GetBlockIdx() == 0) InitGlobalMemory(flag, 8, 0), InitGlobalMemory(letter, 64, 0);
  SyncAll();
  LocalTensor<float> data = row.a.ReinterpretCast<float>();
  if (GetBlockIdx() == 1) {
    Duplicate(data, 3, 64);
    sync<HardEvent::V_MTE3>();
    DataCopy(letter, data, 64);
    if (!variant) sync<HardEvent::MTE3_S>();
    flag.SetValue(0, 1);
    clean(flag);
  } else {
    while (clean(flag), flag.GetValue(0) == 0) continue;
    DataCopy(data, letter, 64);  // <flag_in_gm>
  }
}

// The two lines race twice, and each comes second once.
KERNEL(race_from_both_sides) {
  Row row;
  for (int round = 0; round < 2; ++round) {
    DataCopy(row.a, global<int32_t>(x), 64);                // <loads>
    DataCopy(global<int32_t>(out)[64 * round], row.a, 64);  // <stores>
    PipeBarrier<PIPE_MTE2>();
  }
}

// Both cores store the middle block. As variant 0 they store the same.
KERNEL(overlapping_tails) {
  Row row;
  DataCopy(row.a, global<int32_t>(x)[(8 + variant) * GetBlockIdx()], 16);
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<int32_t>(out)[8 * GetBlockIdx()], row.a, 16);
}
