// Host code that fused vector operators share: their OpDef's settings, and the steps of a tiling.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>

#include "fused_turns.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

#if __has_include("log/log.h")
#include "log/log.h"
#endif

namespace fused {

// The values are those of HcclCMDType.
enum class Collective : uint32_t { kAllReduce = 2, kAllGather = 6, kReduceScatter = 7 };

// A required tensor of float16, bfloat16 or float32. All such tensors of a call have one dtype.
inline void DeclareFloats(ops::OpParamDef& tensor) {
  tensor.ParamType(ops::REQUIRED)
      .DataType({ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT})
      .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND})
      .UnknownShapeFormat({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND});
}

// Adds the attribute `group` and every SoC, for the function `kernel` in op_kernel/<kernel>.cpp.
inline void DeclareFusedKernel(ops::OpDef& definition, const char* kernel) {
  definition.Attr("group").AttrType(ops::REQUIRED).String();
  ops::OpAICoreConfig config;
  config.DynamicCompileStaticFlag(true)
      .DynamicRankSupportFlag(true)
      .DynamicShapeSupportFlag(true)
      .ExtendCfgInfo("opFile.value", kernel)
      .ExtendCfgInfo("opInterface.value", kernel);
  definition.AICore().AddConfig("ascend910b", config);
  definition.AICore().AddConfig("ascend910_93", config);
  definition.MC2().HcclGroup("group");
  definition.MC2().HcclServerType(ops::HcclServerType::AICPU);
#ifndef COMM_OPS_NO_ASCEND950  // CANN 8.5 refuses the name
  definition.AICore().AddConfig("ascend950", config);
  definition.MC2().HcclServerType(ops::HcclServerType::CCU, "ascend950");
#endif
}

// `return Refuse(...)` makes stage one fail, with `why` in aclGetRecentErrMsg.
inline ge::graphStatus Refuse(const gert::TilingContext* context, const char* why) {
#ifdef OP_LOGE
  OP_LOGE(context->GetNodeName(), "%s", why);
#else
  std::fprintf(stderr, "%s: %s\n", context->GetNodeName(), why);
#endif
  return ge::GRAPH_FAILED;
}

// CANN takes an empty name for "no communicator", and would launch the kernel without one.
inline ge::graphStatus CheckGroup(const gert::TilingContext* context, const char* group) {
  return *group == '\0' ? Refuse(context, "group must name a communicator") : ge::GRAPH_SUCCESS;
}

// CANN matches only the required tensors against the OpDef's dtypes.
inline bool IsAbsentOrOfType(const gert::TilingContext* context, size_t input, ge::DataType type) {
  return context->GetOptionalInputShape(input) == nullptr ||
         context->GetOptionalInputDesc(input)->GetDataType() == type;
}

inline const gert::Shape& InputShape(gert::TilingContext* context, size_t index) {
  return context->GetInputShape(index)->GetStorageShape();
}

inline const gert::Shape& OutputShape(gert::TilingContext* context, size_t index) {
  return context->GetOutputShape(index)->GetStorageShape();
}

inline uint64_t ElementBytes(gert::TilingContext* context) {
  return context->GetInputDesc(0)->GetDataType() == ge::DT_FLOAT ? 4 : 2;
}

// Cuts `length` elements into turns, each turn among the cores and each share into tiles. Sets the
// core count, and asks for a workspace with `own_bytes` for the kernel's use. A transfer moves
// `parts` turns: one for each rank in AllGather and ReduceScatter.
inline ge::graphStatus PlanTurns(gert::TilingContext* context, uint64_t length, Turns& turns,
                                 uint64_t own_bytes = 0, uint64_t parts = 1) {
  // In elements. The grain keeps every boundary on a multiple of 512 bytes.
  constexpr uint64_t kGrain = 256, kTile = 4096, kShortestShare = 2048, kShortestTurn = 16384;
  constexpr uint64_t kUsualTurns = 4;
  constexpr uint64_t kLongestTurnBytes = 128 << 20;
  constexpr uint64_t kLargestTransferBytes = 256 << 20;  // of ascend950's server
  const auto pieces = [](uint64_t whole, uint64_t piece) { return (whole + piece - 1) / piece; };
  const auto share = [&](uint64_t whole, uint64_t among, uint64_t shortest) {
    return std::max(pieces(pieces(whole, among), kGrain) * kGrain, shortest);
  };

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  turns.length = length;
  // ascend910_93 calls itself ASCEND910B too, and its server has no limit either.
  const bool is_limited = platform.GetSocVersion() != platform_ascendc::SocVersion::ASCEND910B;
  const uint64_t longest_turn =
      std::min(kLongestTurnBytes, kLargestTransferBytes / (is_limited ? parts : 1)) /
      ElementBytes(context);
  turns.turn_length = std::min(share(length, kUsualTurns, kShortestTurn),
                               std::max(longest_turn / kGrain * kGrain, kGrain));
  if (pieces(length, turns.turn_length) > kMaxTurns) return Refuse(context, "it is too large");
  turns.count = static_cast<uint32_t>(pieces(length, turns.turn_length));
  const uint64_t first_turn = std::max<uint64_t>(std::min(length, turns.turn_length), 1);
  turns.core_length = share(first_turn, platform.GetCoreNumAiv(), kShortestShare);
  turns.tile_length = static_cast<uint32_t>(std::min(turns.core_length, kTile));

  context->SetBlockDim(static_cast<uint32_t>(pieces(first_turn, turns.core_length)));
  context->SetScheduleMode(1);  // SyncAll needs all the cores to start together
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + own_bytes;
  return ge::GRAPH_SUCCESS;
}

// Fills in the `init` and `task` of the tiling data. The group is the first attribute.
template <typename Tiling>
ge::graphStatus PlanHccl(gert::TilingContext* context, Collective collective, Tiling& tiling) {
  constexpr uint32_t kSum = 0;
  constexpr uint8_t kHcclFloat16 = 3, kHcclFloat32 = 4, kHcclBfloat16 = 11;
  const ge::DataType dtype = context->GetInputDesc(0)->GetDataType();
  const uint8_t type = dtype == ge::DT_FLOAT  ? kHcclFloat32
                       : dtype == ge::DT_BF16 ? kHcclBfloat16
                                              : kHcclFloat16;
  const std::string name = collective == Collective::kAllReduce   ? "AllReduce"
                           : collective == Collective::kAllGather ? "AllGather"
                                                                  : "ReduceScatter";
  const char* group = context->GetAttrs()->GetAttrPointer<char>(0);
  if (CheckGroup(context, group) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
  AscendC::Mc2CcTilingConfig config(group, static_cast<uint32_t>(collective),
                                    name + "=level0:doublering", kSum, type, type);
  if (config.GetTiling(tiling.init) != 0 || config.GetTiling(tiling.task) != 0) {
    return Refuse(context, "Hccl does not accept the group");
  }
  return ge::GRAPH_SUCCESS;
}

}  // namespace fused
