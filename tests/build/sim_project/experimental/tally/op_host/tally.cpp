#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) { return context->SetBlockDim(1); }

namespace ops {

class Tally : public OpDef {
 public:
  explicit Tally(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_INT32});
    Output("total").DataType({ge::DT_INT32});
    AICore().SetTiling(Tile).AddConfig("ascend910b");
  }
};

OP_ADD(Tally);

}  // namespace ops
