#include "../op_kernel/reduce_scatter_add_tiling.h"

#include "fused_tiling.h"

namespace optiling {

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& a = fused::InputShape(context, 0);
  const gert::Shape& b = fused::InputShape(context, 1);
  const gert::Shape& c = fused::OutputShape(context, 0);
  const int64_t ranks = *context->GetAttrs()->GetAttrPointer<int64_t>(1);
  if (ranks < 1 || b.GetDimNum() != 2 || c != b ||
      a != gert::Shape{ranks * b.GetDim(0), b.GetDim(1)}) {
    return fused::Refuse(context, "a must be (M, N), and b and c (M / rank_size, N)");
  }

  auto& tiling = *context->GetTilingData<ReduceScatterAddTilingData>();
  tiling.ranks = static_cast<uint32_t>(ranks);
  const ge::graphStatus status =
      fused::PlanTurns(context, c.GetShapeSize(), tiling.turns, 0, ranks);
  if (status != ge::GRAPH_SUCCESS) return status;
  return fused::PlanHccl(context, fused::Collective::kReduceScatter, tiling);
}

IMPL_OP_OPTILING(ReduceScatterAdd).Tiling(Tile);

}  // namespace optiling
