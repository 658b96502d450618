// Copies of any length, and small tables in UB that the scalar unit reads and writes.
#pragma once

#include "kernel_operator.h"
#include "window_tiling.h"

namespace window_moe {

using namespace AscendC;

// The second pipe of the event waits for all that the first has been given so far.
template <HardEvent kEvent>
__aicore__ inline void Order() {
  const event_t id = static_cast<event_t>(GetTPipePtr()->FetchEventID(kEvent));
  SetFlag<kEvent>(id);
  WaitFlag<kEvent>(id);
}

template <typename T>
__aicore__ inline GlobalTensor<T> At(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// DataCopyPad moves any length; DataCopy would drop a tail shorter than 32 bytes.
template <typename T>
__aicore__ inline void CopyIn(const LocalTensor<T>& to, GM_ADDR from, uint32_t count) {
  const DataCopyExtParams block{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  DataCopyPad(to, At<T>(from), block, DataCopyPadExtParams<T>{});
}

template <typename T>
__aicore__ inline void CopyOut(GM_ADDR to, const LocalTensor<T>& from, uint32_t count) {
  const DataCopyExtParams block{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  DataCopyPad(At<T>(to), from, block);
}

// Load and Store return when the copy is complete, so the scalar unit may use the table at once.
template <typename T>
class Table {
 public:
  __aicore__ inline void Init(TPipe& pipe, uint32_t length) {
    pipe.InitBuffer(buffer_, AlignUp(length * sizeof(T), kBlockBytes));
    values_ = buffer_.template Get<T>();
  }

  __aicore__ inline T Get(uint32_t index) const { return values_.GetValue(index); }
  __aicore__ inline void Set(uint32_t index, T value) { values_.SetValue(index, value); }

  // `first` must be at the start of a block.
  __aicore__ inline void Load(GM_ADDR from, uint32_t count, uint32_t first = 0) {
    Order<HardEvent::S_MTE2>();
    CopyIn(values_[first], from, count);
    Order<HardEvent::MTE2_S>();
  }

  __aicore__ inline void Store(GM_ADDR to, uint32_t count, uint32_t first = 0) {
    Order<HardEvent::S_MTE3>();
    CopyOut(to, values_[first], count);
    Order<HardEvent::MTE3_S>();
  }

 private:
  TBuf<TPosition::VECCALC> buffer_;
  LocalTensor<T> values_;
};

// Copies from GM to GM through UB. With two buffers, a load overlaps the store before it.
class Mover {
 public:
  __aicore__ inline void Init(TPipe& pipe, uint32_t mostBytes) {
    pipe.InitBuffer(queue_, 2, mostBytes);
  }

  __aicore__ inline void Move(GM_ADDR to, GM_ADDR from, uint32_t bytes) {
    LocalTensor<uint8_t> passing = queue_.AllocTensor<uint8_t>();
    CopyIn(passing, from, bytes);
    queue_.EnQue(passing);
    passing = queue_.DeQue<uint8_t>();
    CopyOut(to, passing, bytes);
    queue_.FreeTensor(passing);
  }

 private:
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue_;
};

// Reads a row of T as floats. `to` must be used only by the vector unit.
template <typename T>
__aicore__ inline void LoadAsFloats(const LocalTensor<float>& to, GM_ADDR from, uint32_t count,
                                    TQue<TPosition::VECIN, 1>& queue) {
  LocalTensor<T> row = queue.AllocTensor<T>();
  CopyIn(row, from, count);
  queue.EnQue(row);
  row = queue.DeQue<T>();
  PipeBarrier<PIPE_V>();
  Cast(to, row, RoundMode::CAST_NONE, count);
  PipeBarrier<PIPE_V>();
  queue.FreeTensor(row);
}

// Cores take turns at the items of a list.
__aicore__ inline bool IsMine(uint32_t item) { return item % GetBlockNum() == GetBlockIdx(); }

}  // namespace window_moe
