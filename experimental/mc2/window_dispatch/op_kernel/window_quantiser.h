// Turns a row into int8, with one scale that makes its largest magnitude 127.
#pragma once

#include "window_copies.h"

namespace window_moe {

template <typename T>
class Quantiser {
 public:
  __aicore__ inline void Init(TPipe& pipe, uint32_t hidden) {
    hidden_ = hidden;
    const uint32_t floatBytes = AlignUp(hidden * sizeof(float), kBlockBytes);
    pipe.InitBuffer(inQueue_, 1, floatBytes);  // for the row, and then its smoothing scales
    pipe.InitBuffer(outQueue_, 1, AlignUp(hidden, kBlockBytes));
    pipe.InitBuffer(values_, floatBytes);
    pipe.InitBuffer(scratch_, floatBytes);
    pipe.InitBuffer(largest_, kBlockBytes);
  }

  // Returns the scale that restores the row. `smoothing` may be null.
  __aicore__ inline float Quantise(GM_ADDR to, GM_ADDR from, GM_ADDR smoothing) {
    const LocalTensor<float> values = values_.Get<float>();
    LoadAsFloats<T>(values, from, hidden_, inQueue_);
    if (smoothing != nullptr) Smooth(values, smoothing);
    const float largest = LargestMagnitude(values);
    Muls(values, values, largest == 0 ? 0.0f : kLargestInt8 / largest, hidden_);
    StoreRounded(to, values);
    return largest / kLargestInt8;
  }

 private:
  static constexpr float kLargestInt8 = 127;

  __aicore__ inline void Smooth(const LocalTensor<float>& values, GM_ADDR smoothing) {
    LocalTensor<float> factors = inQueue_.AllocTensor<float>();
    CopyIn(factors, smoothing, hidden_);
    inQueue_.EnQue(factors);
    factors = inQueue_.DeQue<float>();
    Mul(values, values, factors, hidden_);
    PipeBarrier<PIPE_V>();
    inQueue_.FreeTensor(factors);
  }

  __aicore__ inline float LargestMagnitude(const LocalTensor<float>& values) {
    const LocalTensor<float> magnitudes = scratch_.Get<float>(), largest = largest_.Get<float>();
    Abs(magnitudes, values, hidden_);
    PipeBarrier<PIPE_V>();
    ReduceMax(largest, magnitudes, magnitudes, hidden_);
    Order<HardEvent::V_S>();
    const float found = largest.GetValue(0);
    Order<HardEvent::S_V>();
    return found;
  }

  // Only half can be cast to int8. Rounding to whole numbers first avoids a second rounding.
  __aicore__ inline void StoreRounded(GM_ADDR to, const LocalTensor<float>& values) {
    const LocalTensor<half> halves = scratch_.Get<half>();
    LocalTensor<int8_t> row = outQueue_.AllocTensor<int8_t>();
    PipeBarrier<PIPE_V>();
    Cast(values, values, RoundMode::CAST_RINT, hidden_);
    PipeBarrier<PIPE_V>();
    Cast(halves, values, RoundMode::CAST_NONE, hidden_);
    PipeBarrier<PIPE_V>();
    Cast(row, halves, RoundMode::CAST_NONE, hidden_);
    outQueue_.EnQue(row);
    row = outQueue_.DeQue<int8_t>();
    CopyOut(to, row, hidden_);
    outQueue_.FreeTensor(row);
  }

  uint32_t hidden_;
  TQue<TPosition::VECIN, 1> inQueue_;
  TQue<TPosition::VECOUT, 1> outQueue_;
  TBuf<TPosition::VECCALC> values_;
  TBuf<TPosition::VECCALC> scratch_;
  TBuf<TPosition::VECCALC> largest_;
};

}  // namespace window_moe
