// y = x * factor + addend, a tile at a time. `fault` plants a mistake, so one build has them all.
#pragma once

#include "kernel_operator.h"

enum Fault {
  kNone,
  kLongStore,
  kLongLoad,
  kNoWait,
  kShortStore,
  kStoreToInput,
  kNoCheck,
  kCrash,
  kHostStore
};

template <class T>
__aicore__ inline void ScaleTiles(GM_ADDR x, GM_ADDR addend, GM_ADDR y, int64_t total, float factor,
                                  int fault) {
  using namespace AscendC;
  constexpr int64_t kTile = 2048;
  TPipe pipe;
  TBuf<TPosition::VECCALC> first, second;
  pipe.InitBuffer(first, (kTile + 64) * sizeof(T));
  pipe.InitBuffer(second, kTile * sizeof(T));
  const LocalTensor<T> values = first.Get<T>(), added = second.Get<T>();
  GlobalTensor<T> x_gm, addend_gm, y_gm;
  x_gm.SetGlobalBuffer((__gm__ T*)x);
  addend_gm.SetGlobalBuffer((__gm__ T*)addend);
  y_gm.SetGlobalBuffer((__gm__ T*)y);
  const auto block = [](int64_t count) {
    return DataCopyExtParams{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  };
  for (int64_t at = GetBlockIdx() * kTile; at < total; at += GetBlockNum() * kTile) {
    const int64_t count = total - at < kTile ? total - at : kTile;
    const bool is_last = at + count == total;
    const int64_t loaded = count + (is_last && fault == kLongLoad ? 64 : 0);
    const int64_t stored = count + (!is_last              ? 0
                                    : fault == kLongStore ? 64
                                                          : -(fault == kShortStore));
    DataCopyPad(values, x_gm[at], block(loaded), {});  // the load
    if (addend) DataCopyPad(added, addend_gm[at], block(count), {});
    PipeBarrier<PIPE_ALL>();
    Muls(values, values, static_cast<T>(factor), count);
    if (addend) Add(values, values, added, count);
    if (fault != kNoWait) PipeBarrier<PIPE_ALL>();
    DataCopyPad(y_gm[at], values, block(stored));                             // the store
    if (fault == kStoreToInput) DataCopyPad(x_gm[at], values, block(count));  // the wrong store
    if (fault == kCrash) Duplicate(values[1 << 20], T(0), 64);                // the crash
    PipeBarrier<PIPE_ALL>();
  }
}

template <class T>
__global__ __aicore__ __vector__ void scale(GM_ADDR x, GM_ADDR addend, GM_ADDR y, int64_t total,
                                            float factor, int fault) {
  ScaleTiles<T>(x, addend, y, total, factor, fault);
}
