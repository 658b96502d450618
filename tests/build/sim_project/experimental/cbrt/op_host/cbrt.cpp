#include "../op_kernel/cbrt_key.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  *context->GetTilingData<CbrtTiling>() = {0, {41, 42}, {43}};
  ASCENDC_TPL_SEL_PARAM(context, *context->GetAttrs()->GetInt(0),
                        context->GetInputDesc(0)->GetDataType());
  return context->SetBlockDim(1);
}

namespace ops {

class Cbrt : public OpDef {
 public:
  explicit Cbrt(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
    Output("seen").DataTypeList({ge::DT_INT32}).FormatList({ge::FORMAT_ND});
    Attr("task_type").Int();
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};

OP_ADD(Cbrt);

}  // namespace ops
