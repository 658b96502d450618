#include "tiled_matmul_host.h"

namespace optiling {

static ge::graphStatus TileMatmulAllReduce(gert::TilingContext* context) {
  using namespace tiled_matmul;
  auto* tiling = context->GetTilingData<TiledMatmulTilingData>();
  if (tiling == nullptr) return fused::Refuse(context, "the tiling data does not fit");
  if (!ReadSizes(context, *tiling)) return ge::GRAPH_FAILED;
  gert::Shape output = context->GetInputShape(kX1)->GetStorageShape();
  output.SetDim(output.GetDimNum() - 1, tiling->n);
  if (output.GetDimNum() > 3) return fused::Refuse(context, "x1 must have 2 or 3 axes");
  if (fused::OutputShape(context, 0) != output) {
    return fused::Refuse(context, "output must have x1's shape, with N as its last axis");
  }

  // CANN does not tile for an empty output, so N is at least 1.
  const uint64_t rowBytes = tiling->n * ge::GetSizeByDataType(TypeOf(context));
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  if (!ChooseTurns(context, rowBytes, *tiling) ||
      !TileProduct(context, platform.GetCoreNumAic(), *tiling)) {
    return ge::GRAPH_FAILED;
  }
  context->SetBlockDim(tiling->cube.usedCoreNum);
  context->SetScheduleMode(1);  // the barriers need all the cores to start together
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + tiling->m * rowBytes;
  return ConfigureHccl(context, HCCL_CMD_ALLREDUCE, "AllReduce=level0:doublering", *tiling)
             ? ge::GRAPH_SUCCESS
             : ge::GRAPH_FAILED;
}

}  // namespace optiling

namespace ops {

class TiledMatmulAllReduce : public OpDef {
 public:
  explicit TiledMatmulAllReduce(const char* name) : OpDef(name) {
    tiled_matmul::Define(*this);
    AICore().SetTiling(optiling::TileMatmulAllReduce);
  }
};

OP_ADD(TiledMatmulAllReduce);

}  // namespace ops
