#include "../op_kernel/positives_tiling.h"
#include "op_common/log/log.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  const ge::Format format = context->GetInputDesc(0)->GetStorageFormat();
  OP_CHECK_IF(format != ge::FORMAT_NCL,
              OP_LOGE_FOR_INVALID_FORMAT("Positives", "x", Ops::Base::ToString(format), "NCL"),
              return ge::GRAPH_FAILED);
  *context->GetTilingData<PositivesTiling>() = {context->GetInputTensor(0)->GetShapeSize(),
                                                *context->GetAttrs()->GetInt(1)};
  if (*context->GetAttrs()->GetBool(0)) context->SetNeedAtomic(true);
  return context->SetBlockDim(1);
}

static ge::graphStatus CheckSupport(const ge::Operator& node, ge::AscendString& reason) {
  reason = "x is a scalar";
  return node.GetInputDescByName("x").GetShape().GetDims().empty() ? ge::GRAPH_FAILED
                                                                   : ge::GRAPH_SUCCESS;
}

namespace ops {

class Positives : public OpDef {
 public:
  explicit Positives(const char* name) : OpDef(name) {
    Input("x")
        .DataType({ge::DT_FLOAT, ge::DT_INT32})
        .DataTypeForBinQuery({ge::DT_INT32, ge::DT_INT32})
        .FormatList({ge::FORMAT_NCL});
    Output("kept").Follow("x").OutputShapeDependOnCompute();
    Output("marks")
        .DataType({ge::DT_FLOAT, ge::DT_INT32})
        .InitValue({{ScalarType::FLOAT32, -2.5}, {ScalarType::INT32, -7}});
    AICore().SetTiling(Tile).SetCheckSupport(CheckSupport).LaunchWithZeroEleOutputTensors(true);
    Attr("fills").Bool();
    Attr("extra").Int();
  }
};

OP_ADD(Positives);
REGISTER_OP_AICORE_CONFIG(Positives, ascend910b, [] { return OpAICoreConfig(); });

}  // namespace ops
