#include "window_host.h"

namespace optiling {
namespace {

using namespace window_moe;

enum DispatchInput : size_t { kX, kExpertIds, kScales, kMask, kExpertScales };
enum DispatchOutput : size_t {
  kExpandX,
  kDynamicScales,
  kAssist,
  kExpertTokenNums,
  kRecvCounts,
  kTpRecvCounts,
  kExpandScales
};
enum DispatchAttribute : size_t { kQuantMode = kCommonAttributes, kTokenNumsType };

const char* ReadInputs(gert::TilingContext* context, WindowTilingData& tiling) {
  const gert::Shape& ids = fused::InputShape(context, kExpertIds);
  if (const char* rule = ReadPlacement(context, tiling)) return rule;
  if (const char* rule = ReadBatch(context, fused::InputShape(context, kX), ids, tiling)) {
    return rule;
  }
  if (const char* rule = ReadMask(OptionalShape(context, kMask), tiling)) return rule;
  if (!IsAbsentOr(OptionalShape(context, kExpertScales), ids)) {
    return "expert_scales must have the shape of expert_ids";
  }
  if (!fused::IsAbsentOrOfType(context, kScales, ge::DT_FLOAT) ||
      !fused::IsAbsentOrOfType(context, kExpertScales, ge::DT_FLOAT) ||
      !fused::IsAbsentOrOfType(context, kMask, ge::DT_BOOL)) {
    return "scales and expert_scales must be float32, and x_active_mask bool";
  }
  const bool quantises = context->GetOutputDesc(kExpandX)->GetDataType() == ge::DT_INT8;
  if (IntAttribute(context, kQuantMode) != (quantises ? 2 : 0)) {
    return "quant_mode must be 2 for an int8 expand_x, and otherwise 0";
  }
  const gert::Shape* scales = OptionalShape(context, kScales);
  if (scales != nullptr && !quantises) return "scales needs quant_mode 2";
  if (!IsAbsentOr(scales, {tiling.sharedExperts + tiling.experts, tiling.hidden})) {
    return "scales must have a row of H for each shared and each routed expert";
  }
  const int64_t countType = IntAttribute(context, kTokenNumsType);
  if (countType != 0 && countType != 1) return "expert_token_nums_type must be 0 or 1";
  tiling.hasScales = scales != nullptr;
  tiling.runningTotals = countType == 0;
  tiling.rowBytes = WholeBlocks(tiling.hidden * (quantises ? 1 : 2));
  tiling.countBytes = WholeBlocks(tiling.expertsPerRank * sizeof(int32_t));
  tiling.mailboxRows = tiling.batch * std::min(tiling.expertsPerRank, tiling.topK);
  return nullptr;
}

const char* BrokenOutputRule(gert::TilingContext* context, const WindowTilingData& tiling) {
  const auto shape = [&](size_t index) { return fused::OutputShape(context, index); };
  if (!HasRows(shape(kExpandX), tiling.capacity, tiling.hidden)) {
    return "expand_x must have a row of H for each token that this rank can receive";
  }
  if (!HasLength(shape(kDynamicScales), tiling.capacity) ||
      !HasLength(shape(kExpandScales), tiling.capacity) ||
      !HasLength(shape(kAssist), kAssistPerRow * tiling.capacity)) {
    return "for each token that this rank can receive, dynamic_scales and expand_scales need one "
           "element and assist_info_for_combine 128, on one axis";
  }
  if (shape(kExpertTokenNums) != gert::Shape{tiling.ownExperts}) {
    return "expert_token_nums must have one element for each expert of this rank";
  }
  if (!HasLength(shape(kRecvCounts), tiling.ownExperts * tiling.ranks)) {
    return "ep_recv_counts must have ep_world_size elements for each expert of this rank";
  }
  return HasLength(shape(kTpRecvCounts), 0) ? nullptr : "tp_recv_counts must have 1 axis";
}

ge::graphStatus TileWindowDispatch(gert::TilingContext* context) {
  auto* tiling = context->GetTilingData<WindowTilingData>();
  if (tiling == nullptr) return fused::Refuse(context, "the tiling data does not fit");
  *tiling = {};
  if (const char* rule = ReadInputs(context, *tiling)) return fused::Refuse(context, rule);
  if (const char* rule = BrokenOutputRule(context, *tiling)) return fused::Refuse(context, rule);
  const uint64_t slotBytes = kLabelBytes + tiling->rowBytes;
  const uint64_t mailboxBytes = tiling->countBytes + tiling->mailboxRows * slotBytes;
  return PlanLaunch(context, tiling->ranks * mailboxBytes, *tiling);
}

}  // namespace
}  // namespace optiling

namespace ops {

class WindowDispatch : public OpDef {
 public:
  explicit WindowDispatch(const char* name) : OpDef(name) {
    using window_moe::Declare, window_moe::DeclareInput;
    const auto always = [](ge::DataType type) { return std::vector<ge::DataType>(4, type); };
    DeclareInput(Input("x"), REQUIRED, {ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_BF16, ge::DT_BF16});
    DeclareInput(Input("expert_ids"), REQUIRED, always(ge::DT_INT32));
    DeclareInput(Input("scales"), OPTIONAL, always(ge::DT_FLOAT));
    DeclareInput(Input("x_active_mask"), OPTIONAL, always(ge::DT_BOOL));
    DeclareInput(Input("expert_scales"), OPTIONAL, always(ge::DT_FLOAT));
    Declare(Output("expand_x"), REQUIRED, {ge::DT_FLOAT16, ge::DT_INT8, ge::DT_BF16, ge::DT_INT8});
    Declare(Output("dynamic_scales"), REQUIRED, always(ge::DT_FLOAT));
    Declare(Output("assist_info_for_combine"), REQUIRED, always(ge::DT_INT32));
    Declare(Output("expert_token_nums"), REQUIRED, always(ge::DT_INT64));
    Declare(Output("ep_recv_counts"), REQUIRED, always(ge::DT_INT32));
    Declare(Output("tp_recv_counts"), REQUIRED, always(ge::DT_INT32));
    Declare(Output("expand_scales"), REQUIRED, always(ge::DT_FLOAT));
    window_moe::DeclareCommon(*this);
    Attr("quant_mode").AttrType(OPTIONAL).Int(0);
    Attr("expert_token_nums_type").AttrType(OPTIONAL).Int(1);
    AICore().SetTiling(optiling::TileWindowDispatch);
  }
};

OP_ADD(WindowDispatch);

}  // namespace ops
