// Loads and stores through plain pointers. Most kernels are correct as variant 0, and break one
// rule as variant 1, at the marked line.
#include "bench.h"
#include "sim/small_pointers.h"

namespace {

struct Item {
  int64_t source;
  int8_t kind;  // followed by padding
  int64_t rest[40];
};

template <class T>
__gm__ T* in_gm(GM_ADDR address) {
  return reinterpret_cast<__gm__ T*>(address);
}

template <class T>
__ubuf__ T* in_ub(const LocalTensor<T>& tensor) {
  return reinterpret_cast<__ubuf__ T*>(tensor.GetPhyAddr());
}

half twice(half value) { return value * 2; }

}  // namespace

KERNEL(store_past_output) {
  in_gm<int32_t>(out)[1023 + variant] = 1;  // <store_past_output>
}

KERNEL(load_past_input) {
  *in_gm<int32_t>(out) = in_gm<int32_t>(y)[4 + variant];  // <load_past_input>
}

KERNEL(store_past_buffer) {
  TPipe pipe;
  LocalTensor<float> first = local<float>(pipe, 8);
  local<float>(pipe, 8);
  in_ub(first)[7 + variant] = 1;  // <store_past_buffer>
}

KERNEL(store_past_ub) {
  ((__ubuf__ int32_t*)get_imm(TOTAL_UB_SIZE - 4))[variant] = 1;  // <store_past_ub>
}

KERNEL(store_after_free) {
  TPipe pipe;
  TQue<TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 1, 32);
  LocalTensor<float> tensor = queue.AllocTensor<float>();
  __ubuf__ float* data = in_ub(tensor);
  if (variant) queue.FreeTensor(tensor);
  *data = 1;  // <store_after_free>
  if (!variant) queue.FreeTensor(tensor);
}

KERNEL(load_of_unwritten) {
  TPipe pipe;
  __ubuf__ int32_t* row = in_ub(local<int32_t>(pipe, 8));
  row[0] = 1;
  *in_gm<int32_t>(out) = row[variant];  // <load_of_unwritten>
}

// The line must be the kernel's, although the load is made in a header of the simulator.
KERNEL(half_of_unwritten) {
  __gm__ half* row = in_gm<half>(workspace);
  row[0] = twice(1);
  row[2] = twice(row[0]) + row[variant];  // <half_of_unwritten>
}

KERNEL(half_by_value) {
  TPipe pipe;
  LocalTensor<half> row = local<half>(pipe, 16);
  row(0) = twice(1);
  row.SetValue(2, twice(row(variant)));  // <half_by_value>
}

KERNEL(kept_reference) {
  TPipe pipe;
  LocalTensor<int32_t> row = local<int32_t>(pipe, 8);
  int32_t& cell = row(0);
  Duplicate(row, 1, 8);
  for (int i = 0; i < 10; ++i) PipeBarrier<PIPE_V>();
  if (!variant) sync<HardEvent::V_S>();
  cell = 2;  // <kept_reference>
}

KERNEL(load_before_the_copy_ends) {
  TPipe pipe;
  DataCopy(local<int32_t>(pipe, 32), global<int32_t>(x), 32);
  if (!variant) sync<HardEvent::MTE2_S>();
  *in_gm<int32_t>(out) = *(__ubuf__ int32_t*)96;  // <load_before_the_copy_ends>
}

KERNEL(structure_past_output) {
  Item item = {};
  *in_gm<Item>(out + 4096 - sizeof item + 8 * variant) = item;  // <structure_past_output>
}

Item make_item() { return {}; }
int64_t source_of(Item item) { return item.source; }

KERNEL(structure_from_a_call) {
  *in_gm<Item>(out + 4096 - sizeof(Item) + 8 * variant) = make_item();  // <structure_from_a_call>
}

KERNEL(structure_by_value) {
  source_of(*in_gm<Item>(x + 4096 - sizeof(Item) + 8 * variant));  // <structure_by_value>
}

KERNEL(structure_of_unwritten) {
  __gm__ Item* items = in_gm<Item>(workspace);
  items->source = items->kind = 1;
  *in_gm<int64_t>(out) = Item(items[variant]).source;  // <structure_of_unwritten>
}

KERNEL(memcpy_past_output) {
  memcpy(out, x, 100);
  memset(workspace, 0, 4096);
  memcpy(out + 3996 + variant, workspace, 100);  // <memcpy_past_output>
}

// The rest of these run on two cores.

KERNEL(load_without_a_barrier) {
  __gm__ float* cell = in_gm<float>(out);
  if (GetBlockIdx() == 0) *cell = 5, dcci(cell, SINGLE_CACHE_LINE);
  if (!variant) SyncAll();
  if (GetBlockIdx() == 1) cell[16] = *cell;  // <load_without_a_barrier>
}

KERNEL(store_without_a_clean) {
  __gm__ int32_t* cell = in_gm<int32_t>(workspace);
  if (GetBlockIdx() == 0) *cell = 5;  // <store_without_a_clean>
  if (!variant) dcci(cell, SINGLE_CACHE_LINE);
  SyncAll();
  in_gm<int32_t>(out)[16 * GetBlockIdx()] = *cell;
}

KERNEL(stores_to_one_line) {
  in_gm<int32_t>(out)[GetBlockIdx() * (variant ? 1 : 16)] = 1;  // <stores_to_one_line>
}

// On the scalar unit, volatile does not get past the cache.
KERNEL(spin_without_a_clean) {
  volatile __gm__ int32_t* flag = in_gm<int32_t>(out);
  if (GetBlockIdx() == 0) return InitGlobalMemory(global<int32_t>(out), 8, 1);
  while (*flag == 0) {  // <spin_without_a_clean>
    if (!variant) dcci(flag, SINGLE_CACHE_LINE);
  }
}

// Takes x through UB, with one kind of load and store for each size, and adds 1 to its first
// number.
KERNEL(through_ub) {
  TPipe pipe;
  LocalTensor<uint8_t> ub = local<uint8_t>(pipe, 1024);
  const uint64_t starts[] = {0, get_imm(0), ub.GetPhyAddr(), uint32_t(ub.GetPhyAddr())};
  const uint64_t start = starts[variant];
  DataCopy(ub[512], global<uint8_t>(x), 512);
  sync<HardEvent::MTE2_S>();
  const auto move = [&](auto kind, uint64_t at) {
    using T = decltype(kind);
    *(__ubuf__ T*)(start + at) = *(__ubuf__ T*)(start + 512 + at);
  };
  move(int32_t(), 0), move(float(), 4), move(int64_t(), 8), move(double(), 16);
  move(half(), 24), move(int16_t(), 26), move(int8_t(), 28), move(uint8_t(), 29);
  move(uint16_t(), 30), move(Item(), 32);
  memcpy((__ubuf__ void*)(start + 368), (__ubuf__ void*)(start + 880), 144);
  *(__ubuf__ int32_t*)start += 1;
  sync<HardEvent::S_MTE3>();
  DataCopy(global<uint8_t>(out), ub, 512);
}

// Constants, variables and the stack are no part of GM.
KERNEL(own_memory) {
  static const int32_t kTable[] = {3, 4, 5};
  static const int32_t computed = kTable[variant] * 10;
  thread_local int32_t mine[2];
  mine[variant] = kTable[variant + 1] + computed + "abc"[variant];
  *in_gm<int32_t>(out) = mine[variant];
}

// Each rank copies a structure into the next one's window, where that reads it after an Hccl turn.
KERNEL(structure_to_a_peer) {
  Connection hccl(2);
  const uint32_t me = hccl.GetRankId(), next = (me + 1) % hccl.GetRankDim();
  __gm__ Item* letter = in_gm<Item>(hccl.GetWindowsInAddr(next));
  for (int i = 0; i < 3; ++i) letter[i] = *in_gm<Item>(x);  // <writes the letter>
  dcci(letter, ENTIRE_DATA_CACHE);
  const HcclHandle turn =
      hccl.AllReduce<true>(x, workspace, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM);
  if (!variant) hccl.Wait(turn);
  *in_gm<Item>(out) = in_gm<Item>(hccl.GetWindowsInAddr(me))[2];  // <reads the letter>
  if (variant) hccl.Wait(turn);
  hccl.Finalize();
}

// As variant 1 the kernel has taken the address of the buffer at byte 0.
KERNEL(stores_through_y) {
  TPipe pipe;
  LocalTensor<int32_t> first = local<int32_t>(pipe, 8);
  if (variant) first.GetPhyAddr();
  in_gm<int32_t>(y)[1] = 1;  // <stores_through_y>
}
