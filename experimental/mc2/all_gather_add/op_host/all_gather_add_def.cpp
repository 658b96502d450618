#include "register/op_def_registry.h"

namespace ops {

class AllGatherAdd : public OpDef {
 public:
  explicit AllGatherAdd(const char* name) : OpDef(name) {
    const std::vector<ge::DataType> types = {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT};
    const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
    Input("a").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
    Input("b").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
    Output("c").ParamType(REQUIRED).DataType(types).Format(formats);
    Output("gather_out").ParamType(REQUIRED).DataType(types).Format(formats);
    Attr("group").AttrType(REQUIRED).String();
    Attr("rank_size").AttrType(REQUIRED).Int();

    AICore().AddConfig("ascend910b");
    AICore().AddConfig("ascend910_93");
    MC2().HcclGroup("group");
    MC2().HcclServerType(HcclServerType::AICPU);
#ifndef COMM_OPS_NO_ASCEND950  // CANN 8.5 refuses the name
    AICore().AddConfig("ascend950");
    MC2().HcclServerType(HcclServerType::CCU, "ascend950");
#endif
  }
};

OP_ADD(AllGatherAdd);

}  // namespace ops
