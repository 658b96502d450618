// gather_out = every rank's a; c = gather_out + b.
//
// All turns of the AllGather are committed at the start, so the server moves one turn while the
// cores add the one before. A turn brings one piece from each rank; the cores share its tiles.
#include "all_gather_add_tiling.h"
#include "kernel_operator.h"

using namespace AscendC;

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
constexpr HcclServerType kServer = HcclServerType::HCCL_SERVER_TYPE_CCU;
constexpr bool kAddsBfloat16 = true;
#else
constexpr HcclServerType kServer = HcclServerType::HCCL_SERVER_TYPE_AICPU;
constexpr bool kAddsBfloat16 = false;
#endif

template <typename T, HcclDataType kHcclType>
class AllGatherAddKernel {
 public:
  __aicore__ inline AllGatherAddKernel(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR gatherOut,
                                       const AllGatherAddTilingData& tiling, TPipe& pipe)
      : tiling_(tiling), send_(a), receive_(gatherOut) {
    const uint64_t elements = tiling.ranks * tiling.rankElements;
    gathered_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(gatherOut), elements);
    b_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(b), elements);
    c_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(c), elements);
    const uint32_t tileBytes = tiling.tileElements * sizeof(T);
    pipe.InitBuffer(gatheredQueue_, kAllGatherAddBuffers, tileBytes);
    pipe.InitBuffer(bQueue_, kAllGatherAddBuffers, tileBytes);
    pipe.InitBuffer(cQueue_, kAllGatherAddBuffers, tileBytes);
    if constexpr (kThroughFloat) pipe.InitBuffer(floats_, 2 * tiling.tileElements * sizeof(float));
  }

  __aicore__ inline void Process() {
    hccl_.InitV2(GetHcclContext<HCCL_GROUP_ID_0>(), &tiling_);
    hccl_.SetCcTilingV2(offsetof(AllGatherAddTilingData, mc2CcTiling));
    // A rank_size that is not the communicator's would gather past the end of gather_out.
    if (hccl_.GetRankDim() != tiling_.ranks) Trap();

    const uint64_t tailStart = tiling_.turns * tiling_.turnElements;
    const uint64_t tailElements = tiling_.rankElements - tailStart;
    const HcclHandle body = Gather(0, tiling_.turnElements, tiling_.turns);
    const HcclHandle tail = tailElements > 0 ? Gather(tailStart, tailElements, 1) : body;
    for (uint32_t turn = 0; turn < tiling_.turns; ++turn) {
      hccl_.Wait(body);
      AddTurn(turn * tiling_.turnElements, tiling_.turnElements);
    }
    if (tailElements > 0) {
      hccl_.Wait(tail);
      AddTurn(tailStart, tailElements);
    }
    // Finalize clears the counters that a slower core may still be waiting on.
    SyncAll<true>();
    hccl_.Finalize();
  }

 private:
  static constexpr bool kThroughFloat = IsSameType<T, bfloat16_t>::value && !kAddsBfloat16;

  __aicore__ inline HcclHandle Gather(uint64_t start, uint64_t count, uint8_t turns) {
    const uint64_t offset = start * sizeof(T);
    return hccl_.template AllGather<true>(send_ + offset, receive_ + offset, count, kHcclType,
                                          tiling_.rankElements, turns);
  }

  // Adds the elements [start, start + length) of each rank's block.
  __aicore__ inline void AddTurn(uint64_t start, uint64_t length) {
    const uint64_t tileElements = tiling_.tileElements;
    const uint64_t tilesPerRank = (length + tileElements - 1) / tileElements;
    for (uint64_t tile = GetBlockIdx(); tile < tiling_.ranks * tilesPerRank;
         tile += GetBlockNum()) {
      const uint64_t done = tile % tilesPerRank * tileElements;
      const uint64_t offset = tile / tilesPerRank * tiling_.rankElements + start + done;
      const uint32_t count = length - done < tileElements ? length - done : tileElements;
      CopyIn(offset, count);
      Compute(count);
      CopyOut(offset, count);
    }
  }

  // DataCopyPad moves any length; DataCopy would drop a tail shorter than 32 bytes.
  __aicore__ inline static DataCopyExtParams OneBlock(uint32_t count) {
    return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  }

  __aicore__ inline void CopyIn(uint64_t offset, uint32_t count) {
    LocalTensor<T> gathered = gatheredQueue_.AllocTensor<T>();
    LocalTensor<T> b = bQueue_.AllocTensor<T>();
    DataCopyPad(gathered, gathered_[offset], OneBlock(count), DataCopyPadExtParams<T>{});
    DataCopyPad(b, b_[offset], OneBlock(count), DataCopyPadExtParams<T>{});
    gatheredQueue_.EnQue(gathered);
    bQueue_.EnQue(b);
  }

  __aicore__ inline void Compute(uint32_t count) {
    LocalTensor<T> gathered = gatheredQueue_.DeQue<T>();
    LocalTensor<T> b = bQueue_.DeQue<T>();
    LocalTensor<T> c = cQueue_.AllocTensor<T>();
    if constexpr (kThroughFloat) {
      LocalTensor<float> left = floats_.Get<float>();
      LocalTensor<float> right = left[tiling_.tileElements];
      PipeBarrier<PIPE_V>();
      Cast(left, gathered, RoundMode::CAST_NONE, count);
      Cast(right, b, RoundMode::CAST_NONE, count);
      PipeBarrier<PIPE_V>();
      Add(left, left, right, count);
      PipeBarrier<PIPE_V>();
      Cast(c, left, RoundMode::CAST_RINT, count);
    } else {
      Add(c, gathered, b, count);
    }
    cQueue_.EnQue(c);
    gatheredQueue_.FreeTensor(gathered);
    bQueue_.FreeTensor(b);
  }

  __aicore__ inline void CopyOut(uint64_t offset, uint32_t count) {
    LocalTensor<T> c = cQueue_.DeQue<T>();
    DataCopyPad(c_[offset], c, OneBlock(count));
    cQueue_.FreeTensor(c);
  }

  const AllGatherAddTilingData& tiling_;
  GM_ADDR send_;
  GM_ADDR receive_;
  Hccl<kServer> hccl_;
  GlobalTensor<T> gathered_;
  GlobalTensor<T> b_;
  GlobalTensor<T> c_;
  TQue<TPosition::VECIN, 1> gatheredQueue_;
  TQue<TPosition::VECIN, 1> bQueue_;
  TQue<TPosition::VECOUT, 1> cQueue_;
  TBuf<TPosition::VECCALC> floats_;
};

extern "C" __global__ __aicore__ void all_gather_add(GM_ADDR a, GM_ADDR b, GM_ADDR c,
                                                     GM_ADDR gatherOut,
                                                     [[maybe_unused]] GM_ADDR workspace,
                                                     GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  REGISTER_TILING_DEFAULT(AllGatherAddTilingData);
  GET_TILING_DATA(tilingData, tiling);
  TPipe pipe;
  if (TILING_KEY_IS(ALL_GATHER_ADD_KEY_FLOAT16)) {
    AllGatherAddKernel<half, HCCL_DATA_TYPE_FP16>(a, b, c, gatherOut, tilingData, pipe).Process();
  } else if (TILING_KEY_IS(ALL_GATHER_ADD_KEY_BFLOAT16)) {
    AllGatherAddKernel<bfloat16_t, HCCL_DATA_TYPE_BFP16>(a, b, c, gatherOut, tilingData, pipe)
        .Process();
  } else if (TILING_KEY_IS(ALL_GATHER_ADD_KEY_FLOAT32)) {
    AllGatherAddKernel<float, HCCL_DATA_TYPE_FP32>(a, b, c, gatherOut, tilingData, pipe).Process();
  }
}
