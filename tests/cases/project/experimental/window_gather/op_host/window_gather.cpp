#include <map>
#include <string>

#include "../op_kernel/window_gather_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace optiling {

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& x = context->GetInputShape(0)->GetStorageShape();
  const gert::Shape& y = context->GetOutputShape(0)->GetStorageShape();
  const gert::RuntimeAttrs& attributes = *context->GetAttrs();
  const std::string fault = attributes.GetStr(0);
  const int64_t layout = *attributes.GetInt(1), ranks = *attributes.GetInt(3);
  if (x.GetDimNum() != 2 || y.GetDimNum() != 2 || layout < 1 || layout > 3) return ge::GRAPH_FAILED;
  if (*attributes.GetStr(2) == '\0' && fault != "any_group") return ge::GRAPH_FAILED;
  const int64_t rows = x.GetDim(0), columns = x.GetDim(1);
  const bool fits =
      fault == "any_multiple" ? ranks > 0 && y.GetDim(0) % rows == 0 : y.GetDim(0) == ranks * rows;
  const int64_t mostColumns = fault == "limit_short" ? 8191 : fault == "limit_long" ? 8193 : 8192;
  if (!fits || y.GetDim(1) != columns || rows > 64 || columns > mostColumns) {
    return ge::GRAPH_FAILED;
  }

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  const uint32_t cores = std::min<int64_t>(platform.GetCoreNumAiv(), rows);
  const std::map<std::string, Counter> counters = {{"signed_counter", Counter::kSigned},
                                                   {"ring_of_1000", Counter::kRingOf1000},
                                                   {"host_counter", Counter::kOnHost},
                                                   {"no_counter", Counter::kNone}};
  static uint32_t hostCalls = 0;
  auto& tiling = *context->GetTilingData<WindowGatherTiling>();
  tiling.rows = rows;
  tiling.rowBytes = columns * sizeof(float);
  tiling.bufferBytes = (tiling.rowBytes + 31) / 32 * 32 * (fault == "fills_ub" ? 6 : 1);
  tiling.rowStep = fault == "48_cores" ? 48 : cores;
  tiling.layout = layout;
  tiling.counter = counters.count(fault) != 0 ? counters.at(fault) : Counter::kSound;
  tiling.hostCalls = tiling.counter == Counter::kOnHost ? ++hostCalls : 0;

  AscendC::Mc2CcTilingConfig config(attributes.GetStr(2), 8, "AlltoAll=level0:fullmesh");
  if (config.GetTiling(tiling.init) != 0 || config.GetTiling(tiling.task) != 0) {
    return ge::GRAPH_FAILED;
  }
  context->SetBlockDim(cores);
  context->SetScheduleMode(1);
  context->GetWorkspaceSizes(1)[0] = 0;
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(WindowGather).Tiling(Tile);

}  // namespace optiling

namespace ops {

class WindowGather : public OpDef {
 public:
  explicit WindowGather(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
    Attr("fault").AttrType(REQUIRED).String();
    Attr("layout").AttrType(REQUIRED).Int();
    Attr("group").AttrType(REQUIRED).String();
    Attr("rank_size").AttrType(REQUIRED).Int();
    AICore().AddConfig("ascend910b");
    MC2().HcclGroup("group");
  }
};

OP_ADD(WindowGather);

}  // namespace ops
