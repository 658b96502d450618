// The kernel parts that the tiled matmul operators share. They run on cube cores only.
#pragma once

#define ASCENDC_CUBE_ONLY

#include "kernel_operator.h"
#include "lib/matmul_intf.h"
#include "tiled_matmul_tiling.h"

namespace tiled_matmul {

using namespace AscendC;

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
using Communicator = Hccl<HcclServerType::HCCL_SERVER_TYPE_CCU>;
#else
using Communicator = Hccl<HcclServerType::HCCL_SERVER_TYPE_AICPU>;
#endif

template <typename T>
constexpr AscendC::HcclDataType kHcclType =
    IsSameType<T, half>::value    ? AscendC::HCCL_DATA_TYPE_FP16
    : IsSameType<T, float>::value ? AscendC::HCCL_DATA_TYPE_FP32
                                  : AscendC::HCCL_DATA_TYPE_BFP16;

constexpr MatmulConfig kAnyRowLength = GetNormalConfig(true);

__aicore__ inline void Connect(Communicator& hccl, const TiledMatmulTilingData& tiling) {
  hccl.InitV2(GetHcclContext<HCCL_GROUP_ID_0>(), &tiling);
  hccl.SetCcTilingV2(offsetof(TiledMatmulTilingData, mc2CcTiling));
}

// Returns once every cube core has got here and has stored its products.
__aicore__ inline void SyncCubeCores() {
  constexpr uint16_t kFlag = 8;
  CrossCoreSetFlag<0, PIPE_FIX>(kFlag);
  CrossCoreWaitFlag(kFlag);
}

// c = a @ x2 + bias. Every core makes the same calls, and they take the blocks in turn.
template <typename T, typename Bias>
class SharedProduct {
 public:
  __aicore__ inline SharedProduct(GM_ADDR x2, GM_ADDR bias, const TiledMatmulTilingData& tiling,
                                  TPipe& pipe)
      : tiling_(tiling) {
    x2_.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x2));
    bias_.SetGlobalBuffer(reinterpret_cast<__gm__ Bias*>(bias));
    if (tiling.n == 0) return;
    matmul_.SetSubBlockIdx(0);
    matmul_.Init(&tiling.cube, &pipe);
  }

  __aicore__ inline void Multiply(GM_ADDR a, GM_ADDR c, uint64_t rows) {
    if (tiling_.n == 0) return;
    GlobalTensor<T> left;
    GlobalTensor<T> result;
    left.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(a));
    result.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(c));
    const uint64_t blockRows = tiling_.cube.singleCoreM;
    const uint64_t blockColumns = tiling_.cube.singleCoreN;
    for (uint64_t row = 0; row < rows; row += blockRows) {
      for (uint64_t column = 0; column < tiling_.n; column += blockColumns) {
        if (blocks_++ % GetBlockNum() != GetBlockIdx()) continue;
        matmul_.SetSingleShape(Least(blockRows, rows - row),
                               Least(blockColumns, tiling_.n - column), tiling_.k);
        matmul_.SetTensorA(left[row * tiling_.k]);
        matmul_.SetTensorB(x2_[column]);
        if (tiling_.cube.isBias) matmul_.SetBias(bias_[column]);
        matmul_.IterateAll(result[row * tiling_.n + column]);
      }
    }
  }

  __aicore__ inline void End() {
    if (tiling_.n != 0) matmul_.End();
  }

 private:
  template <typename Element>
  using InGm = MatmulType<TPosition::GM, CubeFormat::ND, Element>;

  __aicore__ inline static uint64_t Least(uint64_t a, uint64_t b) { return a < b ? a : b; }

  const TiledMatmulTilingData& tiling_;
  MatmulImpl<InGm<T>, InGm<T>, InGm<T>, InGm<Bias>, kAnyRowLength> matmul_;
  GlobalTensor<T> x2_;
  GlobalTensor<Bias> bias_;
  int64_t blocks_ = 0;
};

}  // namespace tiled_matmul
