#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  *context->GetTilingData<uint64_t>() = context->GetInputTensor(0)->GetSize();
  return context->SetBlockDim(1);
}

namespace ops {

class RawBytes : public OpDef {
 public:
  explicit RawBytes(const char* name) : OpDef(name) {
    Input("x")
        .DataTypeList({ge::DT_INT4, ge::DT_FLOAT8_E4M3FN, ge::DT_FLOAT8_E5M2, ge::DT_FLOAT8_E8M0})
        .AutoContiguous();
    Output("y").DataTypeList({ge::DT_UINT8});
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};

OP_ADD(RawBytes);

}  // namespace ops
