#include "window_host.h"

namespace optiling {
namespace {

using namespace window_moe;

enum CombineInput : size_t {
  kExpandX,
  kExpertIds,
  kAssist,
  kSendCounts,
  kExpertScales,
  kTpSendCounts,
  kMask,
  kExpandScales,
  kSharedExpertX
};
enum CombineAttribute : size_t { kCommQuantMode = kCommonAttributes };

const char* ReadTokens(gert::TilingContext* context, WindowTilingData& tiling) {
  const gert::Shape& xOut = fused::OutputShape(context, 0);
  const gert::Shape& ids = fused::InputShape(context, kExpertIds);
  if (const char* rule = ReadPlacement(context, tiling)) return rule;
  if (const char* rule = ReadBatch(context, xOut, ids, tiling)) return rule;
  if (const char* rule = ReadMask(OptionalShape(context, kMask), tiling)) return rule;
  if (fused::InputShape(context, kExpertScales) != ids) {
    return "expert_scales must have the shape of expert_ids";
  }
  const ge::DataType type = context->GetInputDesc(kExpandX)->GetDataType();
  if (!fused::IsAbsentOrOfType(context, kTpSendCounts, ge::DT_INT32) ||
      !fused::IsAbsentOrOfType(context, kMask, ge::DT_BOOL) ||
      !fused::IsAbsentOrOfType(context, kExpandScales, ge::DT_FLOAT) ||
      !fused::IsAbsentOrOfType(context, kSharedExpertX, type)) {
    return "tp_send_counts must be int32, x_active_mask bool, expand_scales float32, and "
           "shared_expert_x like expand_x";
  }
  const gert::Shape* shared = OptionalShape(context, kSharedExpertX);
  if (!IsAbsentOr(shared, xOut)) return "shared_expert_x must have the shape of x_out";
  if (shared != nullptr && tiling.sharedRanks > 0) {
    return "shared_expert_x cannot go with shared expert ranks";
  }
  if (IntAttribute(context, kCommQuantMode) != 0) return "comm_quant_mode must be 0";
  tiling.hasSharedExpertX = shared != nullptr;
  tiling.rowBytes = WholeBlocks(tiling.hidden * 2);
  return nullptr;
}

const char* BrokenHandOverRule(gert::TilingContext* context, const WindowTilingData& tiling) {
  if (!HasRows(fused::InputShape(context, kExpandX), tiling.capacity, tiling.hidden)) {
    return "expand_x must have a row of H for each token that this rank can receive";
  }
  const gert::Shape* scales = OptionalShape(context, kExpandScales);
  if (!HasLength(fused::InputShape(context, kAssist), kAssistPerRow * tiling.capacity) ||
      (scales != nullptr && !HasLength(*scales, tiling.capacity))) {
    return "for each token that this rank can receive, expand_scales needs one element and "
           "assist_info_for_combine 128, on one axis";
  }
  if (!HasLength(fused::InputShape(context, kSendCounts), tiling.ownExperts * tiling.ranks)) {
    return "ep_send_counts must have ep_world_size elements for each expert of this rank";
  }
  const gert::Shape* tpCounts = OptionalShape(context, kTpSendCounts);
  return tpCounts == nullptr || HasLength(*tpCounts, 0) ? nullptr
                                                        : "tp_send_counts must have 1 axis";
}

ge::graphStatus TileWindowCombine(gert::TilingContext* context) {
  auto* tiling = context->GetTilingData<WindowTilingData>();
  if (tiling == nullptr) return fused::Refuse(context, "the tiling data does not fit");
  *tiling = {};
  if (const char* rule = ReadTokens(context, *tiling)) return fused::Refuse(context, rule);
  if (const char* rule = BrokenHandOverRule(context, *tiling)) return fused::Refuse(context, rule);
  const uint64_t slots = tiling->batch * (tiling->topK + tiling->sharedExperts);
  return PlanLaunch(context, slots * tiling->rowBytes, *tiling);
}

}  // namespace
}  // namespace optiling

namespace ops {

class WindowCombine : public OpDef {
 public:
  explicit WindowCombine(const char* name) : OpDef(name) {
    using window_moe::Declare, window_moe::DeclareInput;
    const std::vector<ge::DataType> tokens = {ge::DT_FLOAT16, ge::DT_BF16};
    const auto always = [](ge::DataType type) { return std::vector<ge::DataType>(2, type); };
    DeclareInput(Input("expand_x"), REQUIRED, tokens);
    DeclareInput(Input("expert_ids"), REQUIRED, always(ge::DT_INT32));
    DeclareInput(Input("assist_info_for_combine"), REQUIRED, always(ge::DT_INT32));
    DeclareInput(Input("ep_send_counts"), REQUIRED, always(ge::DT_INT32));
    DeclareInput(Input("expert_scales"), REQUIRED, always(ge::DT_FLOAT));
    DeclareInput(Input("tp_send_counts"), OPTIONAL, always(ge::DT_INT32));
    DeclareInput(Input("x_active_mask"), OPTIONAL, always(ge::DT_BOOL));
    DeclareInput(Input("expand_scales"), OPTIONAL, always(ge::DT_FLOAT));
    DeclareInput(Input("shared_expert_x"), OPTIONAL, tokens);
    Declare(Output("x_out"), REQUIRED, tokens);
    window_moe::DeclareCommon(*this);
    Attr("comm_quant_mode").AttrType(OPTIONAL).Int(0);
    AICore().SetTiling(optiling::TileWindowCombine);
  }
};

OP_ADD(WindowCombine);

}  // namespace ops
