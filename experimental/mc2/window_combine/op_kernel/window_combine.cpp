// Sends each expert's rows back to their tokens' ranks, and sums each token's with its weights.
//
// A window has one slot for each place of each token, so a row's origin alone says where it goes.
#include "window_mask.h"
#include "window_round.h"

using namespace window_moe;

struct CombineTensors {
  GM_ADDR expandX;
  GM_ADDR assist;
  GM_ADDR sendCounts;
  GM_ADDR weights;
  GM_ADDR mask;
  GM_ADDR sharedExpertX;
  GM_ADDR xOut;
};

template <typename T>
class WindowCombineKernel {
 public:
  __aicore__ inline WindowCombineKernel(const CombineTensors& gm, const WindowTilingData& tiling,
                                        TPipe& pipe)
      : gm_(gm), tiling_(tiling), places_(tiling.topK + tiling.sharedExperts) {
    round_.Begin(tiling, pipe);
    mask_.Init(gm.mask, tiling, pipe);
    integers_.Init(pipe, kOriginFields);
    weights_.Init(pipe, tiling.topK);
    mover_.Init(pipe, tiling.rowBytes);
    pipe.InitBuffer(inQueue_, 2, tiling.rowBytes);
    pipe.InitBuffer(outQueue_, 1, tiling.rowBytes);
    pipe.InitBuffer(term_, 2 * tiling.rowBytes);
    pipe.InitBuffer(sum_, 2 * tiling.rowBytes);
  }

  __aicore__ inline void Process() {
    const uint32_t rows = RowCount();
    for (uint32_t row = GetBlockIdx(); row < rows; row += GetBlockNum()) SendBack(row);
    round_.Meet();
    for (uint32_t token = GetBlockIdx(); token < tiling_.tokens; token += GetBlockNum()) {
      SumToken(token);
    }
    round_.End();
  }

 private:
  __aicore__ inline GM_ADDR RowOf(GM_ADDR tensor, uint64_t row) const {
    return tensor + row * tiling_.hidden * sizeof(T);
  }

  __aicore__ inline GM_ADDR Slot(uint32_t owner, uint64_t token, uint32_t place) {
    return round_.Data(owner) + (token * places_ + place) * tiling_.rowBytes;
  }

  // The last of dispatch's running totals.
  __aicore__ inline uint32_t RowCount() {
    integers_.Load(gm_.sendCounts + (tiling_.ownExperts * tiling_.ranks - 1) * sizeof(int32_t), 1);
    const uint32_t rows = integers_.Get(0);
    if (rows > tiling_.capacity) Trap();  // ep_send_counts is not from window_dispatch
    return rows;
  }

  __aicore__ inline void SendBack(uint32_t row) {
    integers_.Load(gm_.assist + row * kOriginFields * sizeof(int32_t), kOriginFields);
    const uint32_t rank = integers_.Get(kOriginRank), token = integers_.Get(kOriginToken);
    const uint32_t place = integers_.Get(kOriginPlace);
    if (rank >= tiling_.ranks || token >= tiling_.batch || place >= places_) {
      Trap();  // assist_info_for_combine is not from window_dispatch
    }
    mover_.Move(Slot(rank, token, place), RowOf(gm_.expandX, row), tiling_.hidden * sizeof(T));
  }

  // The sum is kept in float32, and rounded once. Shared experts are not weighted.
  __aicore__ inline void SumToken(uint32_t token) {
    weights_.Load(gm_.weights + token * tiling_.topK * sizeof(float), tiling_.topK);
    const LocalTensor<float> sum = sum_.Get<float>();
    PipeBarrier<PIPE_V>();
    Duplicate(sum, 0.0f, tiling_.hidden);
    for (uint32_t place = 0; place < places_; ++place) {
      if (!mask_.IsActive(token, place)) continue;
      AddRow(Slot(tiling_.rank, token, place), place < tiling_.topK ? weights_.Get(place) : 1.0f);
    }
    if (tiling_.hasSharedExpertX) AddRow(RowOf(gm_.sharedExpertX, token), 1.0f);

    LocalTensor<T> result = outQueue_.AllocTensor<T>();
    PipeBarrier<PIPE_V>();
    Cast(result, sum, RoundMode::CAST_RINT, tiling_.hidden);
    outQueue_.EnQue(result);
    result = outQueue_.DeQue<T>();
    CopyOut(RowOf(gm_.xOut, token), result, tiling_.hidden);
    outQueue_.FreeTensor(result);
  }

  __aicore__ inline void AddRow(GM_ADDR row, float weight) {
    const LocalTensor<float> term = term_.Get<float>();
    LoadAsFloats<T>(term, row, tiling_.hidden, inQueue_);
    Axpy(sum_.Get<float>(), term, weight, tiling_.hidden);
  }

  const CombineTensors& gm_;
  const WindowTilingData& tiling_;
  const uint32_t places_;
  WindowRound round_;
  ActiveMask mask_;
  Mover mover_;
  Table<int32_t> integers_;
  Table<float> weights_;
  TQue<TPosition::VECIN, 1> inQueue_;
  TQue<TPosition::VECOUT, 1> outQueue_;
  TBuf<TPosition::VECCALC> term_;
  TBuf<TPosition::VECCALC> sum_;
};

extern "C" __global__ __aicore__ void window_combine(
    GM_ADDR expandX, [[maybe_unused]] GM_ADDR expertIds, GM_ADDR assist, GM_ADDR sendCounts,
    GM_ADDR weights, [[maybe_unused]] GM_ADDR tpSendCounts, GM_ADDR mask,
    [[maybe_unused]] GM_ADDR expandScales, GM_ADDR sharedExpertX, GM_ADDR xOut,
    [[maybe_unused]] GM_ADDR workspace, GM_ADDR tilingGm) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  REGISTER_TILING_DEFAULT(WindowTilingData);
  GET_TILING_DATA(tiling, tilingGm);
  TPipe pipe;
  const CombineTensors gm{expandX, assist, sendCounts, weights, mask, sharedExpertX, xOut};
  WindowCombineKernel<DTYPE_EXPAND_X>(gm, tiling, pipe).Process();
}
