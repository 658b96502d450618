#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

// The odd sizes make the host and the kernel agree on padding.
BEGIN_TILING_DATA_DEF(Chip)
TILING_DATA_FIELD_DEF(uint8_t, cores);
TILING_DATA_FIELD_DEF(uint32_t, ub);
TILING_DATA_FIELD_DEF(uint8_t, letter);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(EchoTiling)
TILING_DATA_FIELD_DEF(bool, flag);
TILING_DATA_FIELD_DEF_STRUCT(Chip, chip);
TILING_DATA_FIELD_DEF_ARR(int16_t, 3, axes);
TILING_DATA_FIELD_DEF(int64_t, inputs);
TILING_DATA_FIELD_DEF(float, scale);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(OtherTiling)
TILING_DATA_FIELD_DEF(uint64_t, answer);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(Echo, EchoTiling)
REGISTER_TILING_DATA_CLASS(Echo_7, OtherTiling)

struct CompileInfo {
  uint64_t ub;
};

static ge::graphStatus Parse(gert::TilingParseContext* context) {
  platform_ascendc::PlatformAscendC(context->GetPlatformInfo())
      .GetCoreMemSize(platform_ascendc::CoreMemType::UB,
                      context->GetCompiledInfo<CompileInfo>()->ub);
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::RuntimeAttrs* attributes = context->GetAttrs();
  const int64_t key = *attributes->GetInt(0);
  OP_CHECK_IF(key < 0, OP_LOGE(context, "key %ld is negative", key), return ge::GRAPH_FAILED);
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetTilingKey(key);
  context->SetBlockDim(key == 99 ? 0 : 1);
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + 64;
  gert::TilingData* data = context->GetRawTilingData();
  if (key == 7) {
    OtherTiling other;
    other.SetDataPtr(data->GetData());
    other.set_answer(42);
    data->SetDataSize(other.GetDataSize());
    return ge::GRAPH_SUCCESS;
  }
  EchoTiling tiling;
  tiling.set_scale(*attributes->GetFloat(1));
  tiling.set_flag(*attributes->GetBool(2));
  tiling.chip.set_letter(attributes->GetStr(3)[1]);
  int16_t axes[3] = {};
  std::copy_n(attributes->GetListInt(4)->GetData(), attributes->GetListInt(4)->GetSize(), axes);
  tiling.set_axes(axes);
  if (context->GetInputShape(2) != context->GetRequiredInputShape(2)) return ge::GRAPH_FAILED;
  tiling.set_inputs(context->GetComputeNodeInputNum());
  tiling.chip.set_cores(platform.GetCoreNumAiv());
  tiling.chip.set_ub(context->GetCompileInfo<CompileInfo>()->ub);
  tiling.SaveToBuffer(data->GetData(), data->GetCapacity());
  data->SetDataSize(tiling.GetDataSize());
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(Echo).Tiling(Tile).TilingParse<CompileInfo>(Parse);

}  // namespace optiling

namespace ops {

class Echo : public OpDef {
 public:
  explicit Echo(const char* name) : OpDef(name) {
    Input("x")
        .DataTypeList({ge::DT_FLOAT, ge::DT_INT16})
        .FormatList({ge::FORMAT_ND})
        .AutoContiguous();
    Input("skipped").ParamType(OPTIONAL).Follow("x");
    Input("last").Follow("x");
    Output("seen").DataType({ge::DT_FLOAT}).InitValue(0);
    Attr("key").Int();
    Attr("scale").AttrType(OPTIONAL).Float(1);
    Attr("flag").AttrType(OPTIONAL).Bool(false);
    Attr("word").String();
    Attr("axes").AttrType(OPTIONAL).ListInt({-1, -2});
    AICore().AddConfig("ascend910b").AddConfig("ascend950");
  }
};

OP_ADD(Echo);

}  // namespace ops
