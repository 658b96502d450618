#include <cstdlib>

#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(CopyThroughTiling)
TILING_DATA_FIELD_DEF(uint64_t, bytes);
TILING_DATA_FIELD_DEF(bool, narrow);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(CopyThrough, CopyThroughTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const int64_t elements = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
  CopyThroughTiling tiling;
  tiling.set_bytes(elements * ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType()));
  tiling.set_narrow(std::getenv("PLANTED_FAULT") != nullptr);
  gert::TilingData* data = context->GetRawTilingData();
  tiling.SaveToBuffer(data->GetData(), data->GetCapacity());
  data->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim(20);
  context->GetWorkspaceSizes(1)[0] = 0;
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class CopyThrough : public OpDef {
 public:
  explicit CopyThrough(const char* name) : OpDef(name) {
    const std::vector<ge::DataType> types = {ge::DT_INT8, ge::DT_FLOAT};
    const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
    Input("x").ParamType(REQUIRED).DataType(types).Format(formats);
    Output("y").ParamType(REQUIRED).DataType(types).Format(formats);
    AICore().SetTiling(optiling::Tile);
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(CopyThrough);

}  // namespace ops
