// y = |x|. The cores take the tiles in turn.
#include "kernel_operator.h"

using namespace AscendC;

template <typename T>
class AbsKernel {
 public:
  __aicore__ inline AbsKernel(GM_ADDR x, GM_ADDR y, const AbsTilingData& tiling, TPipe& pipe)
      : elements_(tiling.elements), tileElements_(tiling.tileElements) {
    x_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x), elements_);
    y_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y), elements_);
    pipe.InitBuffer(xQueue_, kBuffers, tileElements_ * sizeof(T));
    pipe.InitBuffer(yQueue_, kBuffers, tileElements_ * sizeof(T));
    if constexpr (kThroughFloat) pipe.InitBuffer(floats_, tileElements_ * sizeof(float));
  }

  __aicore__ inline void Process() {
    const uint64_t step = GetBlockNum() * tileElements_;
    for (uint64_t start = GetBlockIdx() * tileElements_; start < elements_; start += step) {
      const uint32_t count = elements_ - start < tileElements_ ? elements_ - start : tileElements_;
      CopyIn(start, count);
      Compute(count);
      CopyOut(start, count);
    }
  }

 private:
  static constexpr uint8_t kBuffers = 2;
  static constexpr bool kThroughFloat = IsSameType<T, bfloat16_t>::value;  // Abs takes no bfloat16

  // DataCopyPad moves any length; DataCopy would drop a tail shorter than 32 bytes.
  __aicore__ inline static DataCopyExtParams OneBlock(uint32_t count) {
    return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  }

  __aicore__ inline void CopyIn(uint64_t start, uint32_t count) {
    LocalTensor<T> x = xQueue_.AllocTensor<T>();
    DataCopyPad(x, x_[start], OneBlock(count), DataCopyPadExtParams<T>{});
    xQueue_.EnQue(x);
  }

  __aicore__ inline void Compute(uint32_t count) {
    LocalTensor<T> x = xQueue_.DeQue<T>();
    LocalTensor<T> y = yQueue_.AllocTensor<T>();
    if constexpr (kThroughFloat) {
      LocalTensor<float> floats = floats_.Get<float>();
      PipeBarrier<PIPE_V>();
      Cast(floats, x, RoundMode::CAST_NONE, count);
      PipeBarrier<PIPE_V>();
      Abs(floats, floats, count);
      PipeBarrier<PIPE_V>();
      Cast(y, floats, RoundMode::CAST_RINT, count);
    } else {
      Abs(y, x, count);
    }
    yQueue_.EnQue(y);
    xQueue_.FreeTensor(x);
  }

  __aicore__ inline void CopyOut(uint64_t start, uint32_t count) {
    LocalTensor<T> y = yQueue_.DeQue<T>();
    DataCopyPad(y_[start], y, OneBlock(count));
    yQueue_.FreeTensor(y);
  }

  uint64_t elements_;
  uint64_t tileElements_;
  GlobalTensor<T> x_;
  GlobalTensor<T> y_;
  TQue<TPosition::VECIN, 1> xQueue_;
  TQue<TPosition::VECOUT, 1> yQueue_;
  TBuf<TPosition::VECCALC> floats_;
};

extern "C" __global__ __aicore__ void abs(GM_ADDR x, GM_ADDR y, [[maybe_unused]] GM_ADDR workspace,
                                          GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GET_TILING_DATA(tilingData, tiling);
  TPipe pipe;
  AbsKernel<DTYPE_X> kernel(x, y, tilingData, pipe);
  kernel.Process();
}
