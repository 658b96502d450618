#include "../op_kernel/wrapped_key.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  const int64_t mode = *context->GetAttrs()->GetInt(0);
  context->GetTilingData<WrappedTiling>()->offset = 0.5;
  context->SetBlockDim(1);
  context->SetTilingKey(GET_TPL_TILING_KEY(mode > 10, mode));
  return ge::GRAPH_SUCCESS;
}

namespace ops {

class Wrapped : public OpDef {
 public:
  explicit Wrapped(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT});
    Output("y").DataType({ge::DT_FLOAT});
    Attr("mode").Int();
    OpAICoreConfig config;
    config.ExtendCfgInfo("opFile.value", "other_name");
    AICore().SetTiling(Tile).AddConfig("ascend910b", config);
  }
};

OP_ADD(Wrapped);

}  // namespace ops
