#include "../op_kernel/cube_matmul_reduce_scatter_tiling.h"
#include "tiled_matmul_host.h"

namespace optiling {

static uint64_t Pieces(uint64_t whole, uint64_t piece) { return (whole + piece - 1) / piece; }

static ge::graphStatus TileCubeMatmul(gert::TilingContext* context) {
  using namespace tiled_matmul;
  auto* tiling = context->GetTilingData<CubeMatmulTilingData>();
  const int64_t ranks = *context->GetAttrs()->GetInt(1);
  if (tiling == nullptr) return fused::Refuse(context, "the tiling data does not fit");
  if (ranks < 1) return fused::Refuse(context, "rank_size must be at least 1");
  if (!ReadSizes(context, *tiling)) return ge::GRAPH_FAILED;
  const int64_t blockRows = tiling->m / ranks, n = tiling->n;
  if (!Require(context, fused::InputShape(context, kX1).GetDimNum() == 2, "x1 must be [M, K]") ||
      !Require(context, tiling->m % ranks == 0, "M must be a multiple of rank_size") ||
      !Require(context, fused::OutputShape(context, 0) == gert::Shape{blockRows, n},
               "output must be [M / rank_size, N]") ||
      // The copy to L1 has 16 bits for the length of a row.
      !Require(context, std::max(tiling->k, tiling->n) <= UINT16_MAX,
               "K and N must be at most 65535")) {
    return ge::GRAPH_FAILED;
  }
  tiling->ranks = ranks;
  tiling->hasBias = context->GetOptionalInputShape(kBias) != nullptr;
  tiling->turnRows = Pieces(blockRows, kCubeMaxTurns * kCubeTile) * kCubeTile;

  // CANN does not tile for an empty output, so a turn has at least one tile.
  const uint64_t tiles = ranks * Pieces(tiling->turnRows, kCubeTile) * Pieces(n, kCubeTile);
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetBlockDim(std::min<uint64_t>(tiles, platform.GetCoreNumAic()));
  context->SetScheduleMode(1);  // the barriers need all the cores to start together
  context->GetWorkspaceSizes(1)[0] =
      platform.GetLibApiWorkSpaceSize() + tiling->m * n * fused::ElementBytes(context);
  return fused::PlanHccl(context, fused::Collective::kReduceScatter, *tiling);
}

}  // namespace optiling

namespace ops {

class CubeMatmulReduceScatter : public OpDef {
 public:
  explicit CubeMatmulReduceScatter(const char* name) : OpDef(name) {
    TakeHalves(Input("x1").ParamType(REQUIRED).AutoContiguous());
    TakeHalves(Input("x2").ParamType(REQUIRED).AutoContiguous());
    // The copy to the bias table widens float16, but not bfloat16.
    TakeHalves(Input("bias").ParamType(OPTIONAL).AutoContiguous(), ge::DT_FLOAT);
    TakeHalves(Output("output").ParamType(REQUIRED));
    Attr("group").AttrType(REQUIRED).String();
    Attr("rank_size").AttrType(REQUIRED).Int();

    AICore().SetTiling(optiling::TileCubeMatmul);
    AICore().AddConfig("ascend910b");
    AICore().AddConfig("ascend910_93");
    MC2().HcclGroup("group");
    MC2().HcclServerType(HcclServerType::AICPU);
  }

 private:
  static void TakeHalves(OpParamDef& tensor, ge::DataType withBfloat16 = ge::DT_BF16) {
    tensor.DataType({ge::DT_FLOAT16, withBfloat16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
  }
};

OP_ADD(CubeMatmulReduceScatter);

}  // namespace ops
