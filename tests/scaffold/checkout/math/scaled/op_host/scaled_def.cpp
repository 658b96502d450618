#include "register/op_def_registry.h"

namespace ops {

class Scaled : public OpDef {
 public:
  explicit Scaled(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT});
    Output("y").DataType({ge::DT_FLOAT});
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(Scaled);

}  // namespace ops
