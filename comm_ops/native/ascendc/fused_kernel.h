// Kernel code that fused vector operators share: this core's part of a turn, moved through UB.
#pragma once

#include "fused_turns.h"
#include "kernel_operator.h"

namespace fused {

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
using Hccl = AscendC::Hccl<AscendC::HcclServerType::HCCL_SERVER_TYPE_CCU>;
#else
using Hccl = AscendC::Hccl<AscendC::HcclServerType::HCCL_SERVER_TYPE_AICPU>;
#endif

template <typename T>
constexpr AscendC::HcclDataType kHcclType =
    AscendC::IsSameType<T, float>::value  ? AscendC::HCCL_DATA_TYPE_FP32
    : AscendC::IsSameType<T, half>::value ? AscendC::HCCL_DATA_TYPE_FP16
                                          : AscendC::HCCL_DATA_TYPE_BFP16;

// `tiling` is the kernel's copy of the tiling data, with an `init` and a `task`.
template <typename Tiling>
__aicore__ inline void StartHccl(Hccl& hccl, const Tiling& tiling) {
  hccl.InitV2(AscendC::GetHcclContext<AscendC::HCCL_GROUP_ID_0>(), &tiling);
  hccl.SetCcTilingV2(offsetof(Tiling, task));
}

// A run of elements.
struct Span {
  uint64_t start;
  uint64_t length;
};

// Piece number `index` of `whole`, when that is cut every `length` elements. It may be empty.
__aicore__ inline Span Piece(Span whole, uint64_t length, uint64_t index) {
  const uint64_t before = index * length < whole.length ? index * length : whole.length;
  const uint64_t left = whole.length - before;
  return {whole.start + before, left < length ? left : length};
}

__aicore__ inline Span TurnSpan(const Turns& turns, uint32_t turn) {
  return Piece({0, turns.length}, turns.turn_length, turn);
}

// Computes out = Formula::Apply(x, y), a tile at a time, copying the next tile meanwhile.
// The formula always gets float32: A2 and A3 have no bfloat16 arithmetic, and the result is
// rounded only once, however many steps the formula has.
template <typename T, typename Formula>
class Elementwise {
 public:
  __aicore__ inline Elementwise(AscendC::TPipe& pipe, const Turns& turns) : turns_(turns) {
    pipe.InitBuffer(x_queue_, 2, turns.tile_length * sizeof(T));
    pipe.InitBuffer(y_queue_, 2, turns.tile_length * sizeof(T));
    pipe.InitBuffer(out_queue_, 2, turns.tile_length * sizeof(T));
    if constexpr (!kIsFloat) pipe.InitBuffer(floats_, 3 * turns.tile_length * sizeof(float));
  }

  // Does this core's share of the turn. `out` may be `x` or `y`.
  __aicore__ inline void Run(uint32_t turn, GM_ADDR out, GM_ADDR x, GM_ADDR y) {
    const Span share = Piece(TurnSpan(turns_, turn), turns_.core_length, AscendC::GetBlockIdx());
    for (uint64_t index = 0; index * turns_.tile_length < share.length; ++index) {
      const Span tile = Piece(share, turns_.tile_length, index);
      CopyIn(x_queue_, x, tile);
      CopyIn(y_queue_, y, tile);
      Compute(static_cast<int32_t>(tile.length));
      CopyOut(out, tile);
    }
  }

 private:
  using InQueue = AscendC::TQue<AscendC::QuePosition::VECIN, 1>;
  static constexpr bool kIsFloat = AscendC::IsSameType<T, float>::value;

  __aicore__ static inline AscendC::GlobalTensor<T> At(GM_ADDR address, Span tile) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address) + tile.start, tile.length);
    return tensor;
  }

  // DataCopyPad moves exactly these bytes, where DataCopy would drop a tail of under 32.
  __aicore__ static inline AscendC::DataCopyExtParams Bytes(Span tile) {
    return {1, static_cast<uint32_t>(tile.length * sizeof(T)), 0, 0, 0};
  }

  __aicore__ inline void CopyIn(InQueue& queue, GM_ADDR address, Span tile) {
    AscendC::LocalTensor<T> local = queue.AllocTensor<T>();
    AscendC::DataCopyPad(local, At(address, tile), Bytes(tile), AscendC::DataCopyPadExtParams<T>());
    queue.EnQue(local);
  }

  __aicore__ inline void Compute(int32_t count) {
    AscendC::LocalTensor<T> x = x_queue_.DeQue<T>();
    AscendC::LocalTensor<T> y = y_queue_.DeQue<T>();
    AscendC::LocalTensor<T> out = out_queue_.AllocTensor<T>();
    if constexpr (kIsFloat) {
      Formula::Apply(out, x, y, count);
    } else {
      const AscendC::LocalTensor<float> wide_x = floats_.Get<float>();
      const AscendC::LocalTensor<float> wide_y = wide_x[turns_.tile_length];
      const AscendC::LocalTensor<float> wide_out = wide_y[turns_.tile_length];
      AscendC::Cast(wide_x, x, AscendC::RoundMode::CAST_NONE, count);
      AscendC::Cast(wide_y, y, AscendC::RoundMode::CAST_NONE, count);
      AscendC::PipeBarrier<PIPE_V>();
      Formula::Apply(wide_out, wide_x, wide_y, count);
      AscendC::PipeBarrier<PIPE_V>();
      AscendC::Cast(out, wide_out, AscendC::RoundMode::CAST_RINT, count);
    }
    out_queue_.EnQue(out);
    x_queue_.FreeTensor(x);
    y_queue_.FreeTensor(y);
  }

  __aicore__ inline void CopyOut(GM_ADDR address, Span tile) {
    AscendC::LocalTensor<T> local = out_queue_.DeQue<T>();
    AscendC::DataCopyPad(At(address, tile), local, Bytes(tile));
    out_queue_.FreeTensor(local);
  }

  const Turns turns_;
  InQueue x_queue_;
  InQueue y_queue_;
  AscendC::TQue<AscendC::QuePosition::VECOUT, 1> out_queue_;
  AscendC::TBuf<AscendC::QuePosition::VECCALC> floats_;
};

}  // namespace fused
