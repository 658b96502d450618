#include "hcom/hcom_topo_info.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
  auto& topology = ge::HcomTopoInfo::Instance();
  const gert::RuntimeAttrs& attributes = *context->GetAttrs();
  ge::HcomTopoInfo::TopoInfo first;
  if (!topology.TryGetGroupTopoInfo(attributes.GetStr(0), first)) return ge::GRAPH_FAILED;
  int64_t second_size = -1;
  topology.GetGroupRankSize(attributes.GetStr(1), second_size);
  const char* configured = std::getenv("HCCL_BUFFSIZE");
  *context->GetTilingData<std::array<float, 5>>() = {
      static_cast<float>(first.rank_size), static_cast<float>(second_size),
      static_cast<float>(first.topo_level_descs[0].comm_sets == ge::COMM_MESH),
      static_cast<float>(first.local_window_size >> 20), configured ? std::stof(configured) : 0};
  return context->SetBlockDim(1);
}

namespace ops {

class Survey : public OpDef {
 public:
  explicit Survey(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT});
    Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT});
    Output("y").DataType({ge::DT_FLOAT});
    Attr("group_ep").String();
    Attr("group_tp").AttrType(OPTIONAL).String("");
    Attr("rank_id").Int();
    Attr("mode").Int();
    Attr("word").String();
    Attr("axes").ListInt();
    AICore().SetTiling(Tile).AddConfig("ascend910b").AddConfig("ascend910_93");
    MC2().HcclGroup({"group_ep", "group_tp"});
  }
};

OP_ADD(Survey);

}  // namespace ops
