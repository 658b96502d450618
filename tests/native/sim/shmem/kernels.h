// Each rank sends to its right neighbour. Tests find the lines by the comments that end them.
#pragma once

#include "kernel_operator.h"
#include "shmem.h"

using namespace AscendC;

constexpr int kCount = 200;  // more than fits the buffers, and no multiple of a block
constexpr int kSlot = 256;
constexpr int kLine = 16;  // signals in a cache line

__aicore__ inline int right() { return (shmem_my_pe() + 1) % shmem_n_pes(); }
__aicore__ inline int left() { return (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes(); }

template <class T>
__aicore__ inline GlobalTensor<T> tensor_at(__gm__ T* data) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(data);
  return tensor;
}

// Slot 0 of `heap` has the rank's values. Each other slot gets the left neighbour's in another way.
constexpr int kWholeSlots = 13;
constexpr int kRowsSlot = 14, kPulledRowsSlot = 15, kElementsSlot = 16, kScalarSlot = 17;
constexpr int kSlots = 18;

__global__ __vector__ void every_transfer(__gm__ int32_t* heap, __gm__ int32_t* flags) {
  const auto slot = [&](int index) { return heap + index * kSlot; };
  const LocalTensor<int32_t> small(TPosition::VECIN, 32 << 10, 64);
  const LocalTensor<int32_t> large(TPosition::VECIN, 64 << 10, 1024);
  auto* pointer = reinterpret_cast<__ubuf__ int32_t*>(large.GetPhyAddr());
  aclshmem_barrier_all();
  aclshmem_int32_put(slot(1), heap, kCount, right());
  shmem_get_int32_mem(slot(2), heap, kCount, left());
  shmem_putmem(slot(3), heap, kCount * 4, right());
  aclshmem_get64(slot(4), heap, kCount / 2, left());
  aclshmemx_mte_put_nbi(tensor_at(slot(5)), tensor_at(heap), small, kCount, right(), EVENT_ID1);
  shmem_mte_get_mem_nbi(slot(6), heap, pointer, 96, kCount, left(), EVENT_ID2);
  shmem_quiet();
  aclshmem_int32_get_nbi(pointer, heap, kCount, left());
  shmem_fence();
  aclshmemx_mte_put_nbi(tensor_at(slot(7)), large, kCount, shmem_my_pe(), 0);
  shmem_quiet();
  aclshmem_int32_put_signal(slot(8), heap, kCount, flags, 1, ACLSHMEM_SIGNAL_SET, right());
  aclshmem_signal_wait_until(flags, ACLSHMEM_CMP_EQ, 1);
  aclshmem_int32_put(slot(9), slot(8), kCount, shmem_my_pe());
  aclshmemx_roce_put_nbi(slot(10), heap, pointer, kCount, right());
  aclshmemx_roce_get_nbi(tensor_at(slot(11)), tensor_at(heap), large, kCount, left(), 0);
  aclshmemx_roce_quiet(left(), pointer, 0);
  aclshmem_int32_put(slot(12), slot(11), kCount, shmem_my_pe());
  shmem_quiet();
  auto* remote = static_cast<__gm__ int32_t*>(shmem_ptr(heap, left()));
  aclshmemi_copy_gm2ub(large, tensor_at(remote), kCount * 4);
  shmem_quiet();
  aclshmemi_copy_ub2gm(tensor_at(slot(13)), large, kCount * 4);
  shmem_quiet();

  const non_contiguous_copy_param rows = {4, 5, 50, 7};
  aclshmemx_mte_put_nbi(tensor_at(slot(kRowsSlot)), tensor_at(heap), small, rows, right(), 0);
  aclshmem_int32_get_nbi(slot(kPulledRowsSlot), heap, rows, left());
  shmem_quiet();
  aclshmem_int32_iput(slot(kElementsSlot), heap, 2, 3, 10, right());
  shmem_quiet();
  shmem_int32_p(slot(kScalarSlot), shmem_int32_g(heap + 3, left()), shmem_my_pe());
  for (int pe = 0; pe < shmem_n_pes(); ++pe) {
    aclshmem_int32_atomic_add(slot(kScalarSlot) + kLine, shmem_my_pe() + 1, pe);
    shmem_quiet();
  }
  aclshmem_barrier_all();
}

enum Slip {
  kNone,
  kNoBarrier,
  kNoQuiet,
  kNoWait,
  kWaitsForLess,
  kWaitsForTooMuch,
  kSkipsBarrier,
  kVectorCoresOnly,
  kSharedLine,
  kOverrun,
  kNoSuchPe,
  kNotSymmetric,
  kBadPointer,
  kBufferInUse,
  kTests,
};

__aicore__ inline void consume(__gm__ int32_t* out, __gm__ int32_t* data, int count = kCount) {
  aclshmem_int32_get(out, data, count, shmem_my_pe());  // consume
}

// Core 1 sends and core 0 reads, so the barrier must join cores as well as ranks.
__global__ __vector__ void by_barrier(Slip slip, __gm__ int32_t* in, __gm__ int32_t* heap,
                                      __gm__ int32_t* out) {
  if (GetBlockIdx() == 1) aclshmem_int32_put_nbi(heap, in, kCount, right());  // barrier put
  const bool skips = slip == kNoBarrier || (slip == kSkipsBarrier && shmem_my_pe() == 1);
  if (!skips) shmemx_barrier_all_vec();  // barrier
  if (GetBlockIdx() == 0) consume(out, heap);
}

// The cube core writes a word that the neighbour's vector core reads.
__global__ __mix__(1, 2) void from_cube(Slip slip, __gm__ int32_t* heap, __gm__ int32_t* out) {
  if ASCEND_IS_AIC {
    aclshmem_int32_p(heap, 7 + shmem_my_pe(), shmem_my_pe());  // cube store
  }
  slip == kVectorCoresOnly ? aclshmemx_barrier_all_vec() : aclshmem_barrier_all();
  if ASCEND_IS_AIV {
    if (GetBlockIdx() == 0) *out = aclshmem_int32_g(heap, left());  // cube load
  }
}

// Two halves, each with its signal.
__global__ __vector__ void by_signal(Slip slip, __gm__ int32_t* in, __gm__ int32_t* heap,
                                     __gm__ int32_t* flags, __gm__ int32_t* out) {
  for (int half = 0; half < 2; ++half) {
    const int offset = half * kCount / 2;
    const LocalTensor<int32_t> buffer(TPosition::VECIN, (32 + half) << 10, 256);
    const GlobalTensor<int32_t> to = tensor_at(heap + offset), from = tensor_at(in + offset);
    aclshmemx_mte_put_nbi(to, from, buffer, kCount / 2, right(), 0);  // signal put
    if (slip != kNoQuiet) aclshmem_quiet();
    aclshmemx_signal_op(flags, half + 1, ACLSHMEM_SIGNAL_SET, right());
  }
  const int wanted = slip == kWaitsForLess ? 1 : slip == kWaitsForTooMuch ? 3 : 2;
  if (slip == kTests) {
    while (!aclshmem_int32_test(flags, ACLSHMEM_CMP_GE, wanted)) continue;
  } else if (slip != kNoWait) {
    aclshmem_signal_wait_until(flags, ACLSHMEM_CMP_GE, wanted);  // wait
  }
  consume(out, heap);
}

// Every other rank sends rank 0 its part, and counts itself or sets a signal of its own.
__global__ __vector__ void by_count(Slip slip, bool counts, __gm__ int32_t* in,
                                    __gm__ int32_t* heap, __gm__ int32_t* flags,
                                    __gm__ int32_t* out) {
  const int me = shmem_my_pe(), senders = shmem_n_pes() - 1;
  const int pitch = slip == kSharedLine ? 1 : kLine;
  if (me != 0) {
    aclshmem_int32_put(heap + 8 * (me - 1), in, 8, 0);  // count put
    if (counts) return aclshmemx_signal_op(flags, 1, ACLSHMEM_SIGNAL_ADD, 0);
    return aclshmemx_signal_op(flags + pitch * me, 1, ACLSHMEM_SIGNAL_SET, 0);  // own signal
  }
  if (counts) {
    aclshmem_signal_wait_until(flags, ACLSHMEM_CMP_GE, senders - (slip == kWaitsForLess));
  } else {
    for (int pe = 1; pe <= senders; ++pe) aclshmem_int32_wait(flags + pitch * pe, 0);
  }
  consume(out, heap, 8 * senders);
}

__global__ __vector__ void misuse(Slip slip, __gm__ int32_t* in, __gm__ int32_t* heap) {
  // Nobody uses this one.
  auto* nowhere = static_cast<__gm__ int32_t*>(shmem_ptr(heap, 99));
  if (slip == kOverrun) aclshmem_int32_put(heap + 1, in, kCount, right());  // overrun
  if (slip == kNoSuchPe) aclshmem_int32_put(heap, in, 8, shmem_n_pes());    // no such pe
  if (slip == kNotSymmetric) aclshmem_int32_put(in, heap, 8, right());      // not symmetric
  if (slip == kBadPointer) tensor_at(nowhere).SetValue(0, 1);               // bad pointer
  if (slip != kBufferInUse) return;
  aclshmem_int32_put_nbi(heap, in, 8, right());      // first user
  aclshmem_int32_put_nbi(heap + 8, in, 8, right());  // second user
}

__global__ __vector__ void put(__gm__ int32_t* heap, __gm__ int32_t* in) {
  aclshmem_int32_put(heap, in, kCount, right());  // lone put
}

__global__ __vector__ void pull(__gm__ int32_t* out, __gm__ int32_t* heap) {
  aclshmem_int32_get(out, heap, kCount, left());
}

__global__ __vector__ void send_signal(__gm__ int32_t* flags) {
  aclshmemx_signal_op(flags, 1, ACLSHMEM_SIGNAL_SET, right());
}

__global__ __vector__ void await(__gm__ int32_t* flags, __gm__ int32_t* heap, __gm__ int32_t* out) {
  aclshmem_signal_wait_until(flags, ACLSHMEM_CMP_EQ, 1);  // await
  consume(out, heap);
}

// It makes no call of shmem.
__global__ __vector__ void store(__gm__ int32_t* word, int32_t value) {
  WriteGmByPassDCache(word, value);
}

__global__ __vector__ void in_team(aclshmem_team_t team, __gm__ int32_t* heap,
                                   __gm__ int32_t* out) {
  const int next = (aclshmem_team_my_pe(team) + 1) % aclshmem_team_n_pes(team);
  aclshmem_int32_p(heap, shmem_my_pe(),
                   aclshmem_team_translate_pe(team, next, ACLSHMEM_TEAM_WORLD));
  aclshmem_barrier(team);
  *out = aclshmem_int32_g(heap, shmem_my_pe());
}
