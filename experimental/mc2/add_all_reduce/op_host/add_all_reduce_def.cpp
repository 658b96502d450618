#include "fused_tiling.h"

namespace ops {

class AddAllReduce : public OpDef {
 public:
  explicit AddAllReduce(const char* name) : OpDef(name) {
    fused::DeclareFloats(this->Input("a").AutoContiguous());
    fused::DeclareFloats(this->Input("b").AutoContiguous());
    fused::DeclareFloats(this->Output("c"));
    fused::DeclareFusedKernel(*this, "add_all_reduce");
  }
};

OP_ADD(AddAllReduce);

}  // namespace ops
