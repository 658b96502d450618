#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  context->SetTilingKey(*context->GetAttrs()->GetBool(0));
  return context->SetBlockDim(1);
}

namespace ops {

class Bare : public OpDef {
 public:
  explicit Bare(const char* name) : OpDef(name) {
    Attr("trap").Bool();
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};

OP_ADD(Bare);

}  // namespace ops
