// ys[i] = weights[i] * xs[i]. If all are matrices, rows[i] grows by the rows of xs[i].
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
#include "weigh_tiling.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void weigh(GM_ADDR xsGm, GM_ADDR rowsIn, GM_ADDR ysGm,
                                            GM_ADDR rowsOut, GM_ADDR, GM_ADDR tilingGm) {
  REGISTER_TILING_DEFAULT(WeighTiling);
  GET_TILING_DATA(tiling, tilingGm);
  ListTensorDesc xs(xsGm), ys(ysGm);
  GlobalTensor<float> x, y, before, after;
  before.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(rowsIn));
  after.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(rowsOut));
  for (uint32_t i = 0; i < xs.GetSize(); ++i) {
    x.SetGlobalBuffer(xs.GetDataPtr<float>(i));
    y.SetGlobalBuffer(ys.GetDataPtr<float>(i));
    for (int64_t j = 0; j < tiling.elements[i]; ++j) {
      y.SetValue(j, tiling.weights[i] * x.GetValue(j));
    }
    if (!tiling.has_shapes) continue;
    uint64_t shape[2];
    TensorDesc<float> description;
    description.SetShapeAddr(shape);
    xs.GetDesc(description, i);
    after.SetValue(i, before.GetValue(i) + description.GetShape(0));
  }
  DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(after);
}
