#include "tiled_matmul_host.h"

namespace optiling {

static ge::graphStatus TileAllGatherMatmul(gert::TilingContext* context) {
  using namespace tiled_matmul;
  auto* tiling = context->GetTilingData<TiledMatmulTilingData>();
  const int64_t ranks = *context->GetAttrs()->GetInt(1);
  if (tiling == nullptr) return fused::Refuse(context, "the tiling data does not fit");
  if (ranks < 1) return fused::Refuse(context, "rank_size must be at least 1");
  if (!ReadSizes(context, *tiling)) return ge::GRAPH_FAILED;
  const int64_t rows = ranks * tiling->m, k = tiling->k, n = tiling->n;
  const gert::StorageShape* gatherOut = context->GetOutputShape(1);
  if (!Require(context, fused::InputShape(context, kX1).GetDimNum() == 2, "x1 must be [M, K]") ||
      !Require(context, fused::OutputShape(context, 0) == gert::Shape{rows, n},
               "output must be [rank_size * M, N]") ||
      !Require(context,
               gatherOut == nullptr || gatherOut->GetStorageShape() == gert::Shape{rows, k},
               "gather_out must be [rank_size * M, K]") ||
      !Require(context,
               gatherOut == nullptr || context->GetOutputDesc(1)->GetDataType() == TypeOf(context),
               "gather_out must have the dtype of x1")) {
    return ge::GRAPH_FAILED;
  }
  tiling->ranks = ranks;
  tiling->gathersInWorkspace = gatherOut == nullptr;
  const uint64_t gatheredRowBytes = ranks * k * ge::GetSizeByDataType(TypeOf(context));
  if (!ChooseTurns(context, gatheredRowBytes, *tiling)) return ge::GRAPH_FAILED;

  // A turn brings one piece from each peer, and the pieces share the cores.
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  const uint32_t cores = platform.GetCoreNumAic();
  const uint32_t pieces = std::max<int64_t>(ranks - 1, 1);
  if (n > 0 && !TileProduct(context, std::max(cores / pieces, 1U), *tiling))
    return ge::GRAPH_FAILED;
  context->SetBlockDim(n > 0 ? std::min(cores, pieces * tiling->cube.usedCoreNum) : 1);
  context->SetScheduleMode(1);  // the barrier needs all the cores to start together
  context->GetWorkspaceSizes(1)[0] =
      platform.GetLibApiWorkSpaceSize() + (gatherOut == nullptr ? tiling->m * gatheredRowBytes : 0);
  return ConfigureHccl(context, HCCL_CMD_ALLGATHER, "AllGather=level0:doublering", *tiling)
             ? ge::GRAPH_SUCCESS
             : ge::GRAPH_FAILED;
}

}  // namespace optiling

namespace ops {

class TiledAllGatherMatmul : public OpDef {
 public:
  explicit TiledAllGatherMatmul(const char* name) : OpDef(name) {
    tiled_matmul::Define(*this);
    tiled_matmul::TakeFloats(Output("gather_out").ParamType(OPTIONAL));
    Attr("rank_size").AttrType(REQUIRED).Int();
    AICore().SetTiling(optiling::TileAllGatherMatmul);
  }
};

OP_ADD(TiledAllGatherMatmul);

}  // namespace ops
