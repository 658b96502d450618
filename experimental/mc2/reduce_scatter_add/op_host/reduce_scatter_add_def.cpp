#include "fused_tiling.h"

namespace ops {

class ReduceScatterAdd : public OpDef {
 public:
  explicit ReduceScatterAdd(const char* name) : OpDef(name) {
    fused::DeclareFloats(this->Input("a").AutoContiguous());
    fused::DeclareFloats(this->Input("b").AutoContiguous());
    fused::DeclareFloats(this->Output("c"));
    fused::DeclareFusedKernel(*this, "reduce_scatter_add");
    this->Attr("rank_size").AttrType(REQUIRED).Int();
  }
};

OP_ADD(ReduceScatterAdd);

}  // namespace ops
