// All of this compiles for the simulator. A comment names where CANN refuses its line.
#include "op_common/log/log.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Plan)
TILING_DATA_FIELD_DEF(uint32_t, rows);
END_TILING_DATA_DEF;
}  // namespace optiling

void tile(gert::TilingContext* context, optiling::Plan& plan, const optiling::Plan& fixed,
          gert::Tensor& tensor) {
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetBlockDim(plan.get_rows());
  context->SetSimdNumBlocks(1);  // 8.5
  platform.GetCurNpuArch();      // 8.5
  (void)platform_ascendc::SocVersion::ASCEND910_95;
  (void)platform_ascendc::SocVersion::ASCEND950;  // 8.5
  fixed.get_rows();                               // both
  plan.SaveToBuffer(nullptr, 0);
  fixed.SaveToBuffer(nullptr, 0);                     // both
  OP_LOGE_FOR_INVALID_VALUE("op", "rows", "0", "1");  // both
  tensor.GetShape().MutableStorageShape();
}

void configure(ops::OpDef& definition, ops::OpAICoreConfig config) {
  definition.AICore().AddConfig("ascend910b");
  definition.AICore().AddConfig("ascend910b", config);
  definition.AICore().AddConfig("ascend910b", ops::OpAICoreConfig());  // both
}
