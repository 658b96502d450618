#include "kernel_operator.h"
#include "lib/matmul_intf.h"
#include "product_ways.h"

using namespace AscendC;
using Input = MatmulType<TPosition::GM, CubeFormat::ND, DTYPE_A, true>;
using Floats = MatmulType<TPosition::GM, CubeFormat::ND, float>;

template <typename T>
__aicore__ inline GlobalTensor<T> TensorAt(GM_ADDR address, int64_t offset) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address) + offset);
  return tensor;
}

__aicore__ inline int Count(int size, int step) { return (size + step - 1) / step; }

extern "C" __global__ __aicore__ void product(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR cGm,
                                              GM_ADDR, GM_ADDR tilingGm) {
  GET_TILING_DATA(tiling, tilingGm);
  const TCubeTiling& t = tiling.cube;
  TPipe pipe;
  Matmul<Input, Input, Floats, Floats> mm;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t);
  if (GetBlockIdx() >= t.usedCoreNum) return;

  const int down = Count(t.M, t.singleCoreM), across = Count(t.N, t.singleCoreN);
  const int row = GetBlockIdx() % down * t.singleCoreM;
  const int column = GetBlockIdx() / down % across * t.singleCoreN;
  const int depth = GetBlockIdx() / down / across * t.singleCoreK;
  const int m = Std::min(t.singleCoreM, t.M - row), n = Std::min(t.singleCoreN, t.N - column);
  const int k = Std::min(t.singleCoreK, t.Ka - depth);
  const auto set_inputs = [&](int start, int length) {
    mm.SetTail(m, n, length);
    mm.SetTensorA(TensorAt<DTYPE_A>(a, tiling.transposeA ? start * t.M + row : row * t.Ka + start),
                  tiling.transposeA);
    mm.SetTensorB(
        TensorAt<DTYPE_B>(b, tiling.transposeB ? column * t.Kb + start : start * t.N + column),
        tiling.transposeB);
    if (t.isBias) mm.SetBias(TensorAt<float>(bias, column));
  };
  set_inputs(depth, k);
  const GlobalTensor<float> c = TensorAt<float>(cGm, row * t.N + column);

  if (tiling.way == kRowsTooShort) mm.SetTail(-1, -1, t.Ka + 1);
  if (tiling.way == kPastTheEnd) mm.SetTail(t.M + 1);
  if (tiling.way == kFetchFirst) mm.GetTensorC(c);
  if (tiling.way == kTileByTile) {
    while (mm.Iterate()) mm.GetTensorC(c);
  } else if (tiling.way == kDeferred) {
    mm.Iterate<false>();
    for (int i = 0; i < Count(m, t.baseM) * Count(n, t.baseN); ++i) mm.GetTensorC<false>(c);
  } else if (tiling.way == kPartialSums) {
    for (int start = 0; start < k; start += 16) {
      set_inputs(start, Std::min(16, k - start));
      mm.Iterate(start != 0);
    }
    mm.GetTensorC(c);
  } else if (tiling.way == kThroughUb) {
    TQue<TPosition::VECOUT, 1> queue;
    pipe.InitBuffer(queue, 1, t.baseM * t.baseN * sizeof(float));
    for (int i = 0; mm.Iterate(); ++i) {
      LocalTensor<float> tile = queue.AllocTensor<float>();
      mm.GetTensorC(tile, 0, true);
      queue.EnQue(tile);
      tile = queue.DeQue<float>();
      const int top = i % Count(m, t.baseM) * t.baseM, left = i / Count(m, t.baseM) * t.baseN;
      const uint32_t bytes = Std::min(t.baseN, n - left) * sizeof(float);
      const DataCopyExtParams rows(Std::min(t.baseM, m - top), bytes, 0,
                                   t.N * sizeof(float) - bytes, 0);
      DataCopyPad(c[top * t.N + left], tile, rows);
      queue.FreeTensor(tile);
    }
  } else {
    mm.IterateAll(c, tiling.way == kSplitK);
  }
  mm.End();
}
