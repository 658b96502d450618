#include "log/log.h"
#include "shared_tiling.h"

#ifndef FACTOR
#define FACTOR 1
#endif

// Says the same thing to the log and to the caller, as repositories' own macros do.
#define REFUSE(...)                             \
  OP_LOGE_WITHOUT_REPORT(context, __VA_ARGS__); \
  REPORT_INNER_ERR_MSG("E89999", __VA_ARGS__);  \
  return ge::GRAPH_FAILED

namespace optiling {

BEGIN_TILING_DATA_DEF(ScaledTiling)
TILING_DATA_FIELD_DEF(float, offset);
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(Scaled, ScaledTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  if (shape.GetDimNum() != 1) {
    REPORT_INNER_ERR_MSG("E89999", "%s takes a vector", Ops::Base::GetOpInfo(context).c_str());
    return ge::GRAPH_FAILED;
  }
  if (shape.GetShapeSize() != 1) {
    REFUSE("%s is too long", Ops::Base::ToString(shape).c_str());
  }
  ScaledTiling tiling;
  tiling.set_offset(FACTOR * shared::Offset());
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), tiling.GetDataSize());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  return context->SetBlockDim(1);
}

IMPL_OP_OPTILING(Scaled).Tiling(Tile);

}  // namespace optiling
