#include <algorithm>

#include "abs_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

// The kernel holds five tiles of at most 4 bytes an element: 80 KiB, which fits every chip's UB.
constexpr uint32_t kTileElements = 4096;

static ge::graphStatus TileAbs(gert::TilingContext* context) {
  const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
  if (context->GetOutputShape(0)->GetStorageShape() != x) return ge::GRAPH_FAILED;

  AbsTilingData tiling;
  tiling.set_elements(x.GetShapeSize());
  tiling.set_tileElements(kTileElements);
  gert::TilingData* data = context->GetRawTilingData();
  tiling.SaveToBuffer(data->GetData(), data->GetCapacity());
  data->SetDataSize(tiling.GetDataSize());

  const uint64_t tiles = (tiling.get_elements() + kTileElements - 1) / kTileElements;
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetBlockDim(std::min<uint64_t>(tiles, platform.GetCoreNumAiv()));
  context->GetWorkspaceSizes(1)[0] = 0;
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class Abs : public OpDef {
 public:
  explicit Abs(const char* name) : OpDef(name) {
    const std::vector<ge::DataType> types = {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT};
    const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
    Input("x").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
    Output("y").ParamType(REQUIRED).DataType(types).Format(formats);

    AICore().SetTiling(optiling::TileAbs);
    AICore().AddConfig("ascend910b");
    AICore().AddConfig("ascend910_93");
#ifndef COMM_OPS_NO_ASCEND950  // CANN 8.5 refuses the name
    AICore().AddConfig("ascend950");
#endif
  }
};

OP_ADD(Abs);

}  // namespace ops
