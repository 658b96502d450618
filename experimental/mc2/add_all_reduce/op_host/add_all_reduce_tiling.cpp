#include "../op_kernel/add_all_reduce_tiling.h"

#include "fused_tiling.h"

namespace optiling {

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& a = fused::InputShape(context, 0);
  const gert::Shape& b = fused::InputShape(context, 1);
  const gert::Shape& c = fused::OutputShape(context, 0);
  if (a.GetDimNum() != 2 || b != a || c != a) {
    return fused::Refuse(context, "a, b and c must all be (M, N)");
  }

  auto& tiling = *context->GetTilingData<AddAllReduceTilingData>();
  const uint64_t sum_bytes = c.GetShapeSize() * fused::ElementBytes(context);
  const ge::graphStatus status =
      fused::PlanTurns(context, c.GetShapeSize(), tiling.turns, sum_bytes);
  if (status != ge::GRAPH_SUCCESS) return status;
  return fused::PlanHccl(context, fused::Collective::kAllReduce, tiling);
}

IMPL_OP_OPTILING(AddAllReduce).Tiling(Tile);

}  // namespace optiling
