// The parts of the OpDef and the tiling that window_dispatch and window_combine share.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "fused_tiling.h"
#include "hccl/hccl_types.h"
#include "window_tiling.h"

namespace window_moe {

// Each operator's own attributes follow these.
enum CommonAttribute : size_t {
  kGroup,
  kWorldSize,
  kRankId,
  kExpertNum,
  kShardType,
  kSharedExpertNum,
  kSharedRankNum,
  kGlobalBs,
  kCommAlg,
  kCommonAttributes
};

// With these, a core's tables and rows fit in UB. op.py declares the same limits.
constexpr int64_t kMaxTokens = 512, kMaxHidden = 8192, kMaxTopK = 16, kMaxSharedExperts = 4;
constexpr int64_t kMaxExperts = 1024, kMaxCounts = 2048;
constexpr int64_t kAssistPerRow = 128;  // as in CANN's operators

inline void Declare(ops::OpParamDef& tensor, ops::Option presence,
                    const std::vector<ge::DataType>& types) {
  const std::vector<ge::Format> formats(types.size(), ge::FORMAT_ND);
  tensor.ParamType(presence).DataType(types).Format(formats).UnknownShapeFormat(formats);
}

inline void DeclareInput(ops::OpParamDef& tensor, ops::Option presence,
                         const std::vector<ge::DataType>& types) {
  Declare(tensor.AutoContiguous(), presence, types);
}

// Call it before the operator's own attributes are added.
inline void DeclareCommon(ops::OpDef& definition) {
  definition.Attr("group_ep").AttrType(ops::REQUIRED).String();
  definition.Attr("ep_world_size").AttrType(ops::REQUIRED).Int();
  definition.Attr("ep_rank_id").AttrType(ops::REQUIRED).Int();
  definition.Attr("moe_expert_num").AttrType(ops::REQUIRED).Int();
  definition.Attr("expert_shard_type").AttrType(ops::OPTIONAL).Int(0);
  definition.Attr("shared_expert_num").AttrType(ops::OPTIONAL).Int(1);
  definition.Attr("shared_expert_rank_num").AttrType(ops::OPTIONAL).Int(0);
  definition.Attr("global_bs").AttrType(ops::OPTIONAL).Int(0);
  definition.Attr("comm_alg").AttrType(ops::OPTIONAL).String("");
  definition.AICore().AddConfig("ascend910b");
  definition.AICore().AddConfig("ascend910_93");
  definition.MC2().HcclGroup("group_ep");
  definition.MC2().HcclServerType(ops::HcclServerType::AICPU);
#ifndef COMM_OPS_NO_ASCEND950  // CANN 8.5 refuses the name
  definition.AICore().AddConfig("ascend950");
  definition.MC2().HcclServerType(ops::HcclServerType::CCU, "ascend950");
#endif
}

inline int64_t IntAttribute(const gert::TilingContext* context, size_t index) {
  return *context->GetAttrs()->GetInt(index);
}

// Null if the input is not given.
inline const gert::Shape* OptionalShape(const gert::TilingContext* context, size_t index) {
  const gert::StorageShape* shape = context->GetOptionalInputShape(index);
  return shape == nullptr ? nullptr : &shape->GetStorageShape();
}

inline bool IsAbsentOr(const gert::Shape* shape, const gert::Shape& wanted) {
  return shape == nullptr || *shape == wanted;
}

inline bool HasLength(const gert::Shape& shape, int64_t least) {
  return shape.GetDimNum() == 1 && shape.GetDim(0) >= least;
}

inline bool HasRows(const gert::Shape& shape, int64_t least, int64_t columns) {
  return shape.GetDimNum() == 2 && shape.GetDim(0) >= least && shape.GetDim(1) == columns;
}

inline uint32_t WholeBlocks(uint32_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

// The next three functions fill in the tiling, and return the rule that the call breaks, or null.
inline const char* ReadPlacement(const gert::TilingContext* context, WindowTilingData& tiling) {
  const int64_t ranks = IntAttribute(context, kWorldSize), rank = IntAttribute(context, kRankId);
  const int64_t experts = IntAttribute(context, kExpertNum);
  const int64_t shared = IntAttribute(context, kSharedExpertNum);
  const int64_t sharedRanks = IntAttribute(context, kSharedRankNum);
  if (ranks < 1 || ranks > kMaxRanks) return "ep_world_size must be 1 to 32";
  if (rank < 0 || rank >= ranks) return "ep_rank_id must be 0 to ep_world_size - 1";
  if (sharedRanks < 0 || sharedRanks >= ranks) {
    return "shared_expert_rank_num must be 0 to ep_world_size - 1";
  }
  if (sharedRanks > 0 && (shared < 1 || shared > kMaxSharedExperts || sharedRanks % shared != 0)) {
    return "shared_expert_num must be 1 to 4, and divide shared_expert_rank_num";
  }
  if (sharedRanks == 0 && shared != 0 && shared != 1) {
    return "shared_expert_num must be 0 or 1 when shared_expert_rank_num is 0";
  }
  if (experts < 1 || experts > kMaxExperts) return "moe_expert_num must be 1 to 1024";
  if (experts % (ranks - sharedRanks) != 0) {
    return "moe_expert_num must be a multiple of the ranks that hold routed experts";
  }
  if (experts / (ranks - sharedRanks) > kMaxCounts / ranks) {
    return "a rank's experts times ep_world_size must be at most 2048";
  }
  if (IntAttribute(context, kShardType) != 0) return "expert_shard_type must be 0";
  if (*context->GetAttrs()->GetStr(kCommAlg) != '\0') return "comm_alg must be empty";
  tiling.ranks = ranks;
  tiling.rank = rank;
  tiling.experts = experts;
  tiling.expertsPerRank = experts / (ranks - sharedRanks);
  tiling.sharedExperts = sharedRanks > 0 ? shared : 0;
  tiling.sharedRanks = sharedRanks;
  tiling.ownExperts = rank < sharedRanks ? 1 : tiling.expertsPerRank;
  return nullptr;
}

// `rows` is the shape of x or x_out. It needs the placement.
inline const char* ReadBatch(const gert::TilingContext* context, const gert::Shape& rows,
                             const gert::Shape& ids, WindowTilingData& tiling) {
  if (rows.GetDimNum() != 2 || ids.GetDimNum() != 2 || rows.GetDim(0) != ids.GetDim(0)) {
    return "the tokens must have shape (Bs, H), and expert_ids (Bs, K)";
  }
  const int64_t tokens = rows.GetDim(0), hidden = rows.GetDim(1), topK = ids.GetDim(1);
  const int64_t globalBs = IntAttribute(context, kGlobalBs);
  const int64_t batch = globalBs == 0 ? tokens : globalBs / tiling.ranks;
  if (globalBs % tiling.ranks != 0 || batch < tokens) {
    return "global_bs must be 0, or ep_world_size times the largest batch";
  }
  if (tokens < 1 || batch > kMaxTokens) return "a rank must have 1 to 512 tokens";
  if (hidden < 1 || hidden > kMaxHidden) return "H must be 1 to 8192";
  if (topK < 1 || topK > kMaxTopK || topK > tiling.experts) {
    return "K must be 1 to 16, and at most moe_expert_num";
  }
  tiling.tokens = tokens;
  tiling.batch = batch;
  tiling.hidden = hidden;
  tiling.topK = topK;
  if (tiling.rank < tiling.sharedRanks) {
    const uint32_t copies = tiling.sharedRanks / tiling.sharedExperts;
    tiling.capacity = tiling.batch * ((tiling.ranks + copies - 1) / copies);
  } else {
    tiling.capacity = tiling.batch * tiling.ranks * std::min(tiling.expertsPerRank, tiling.topK);
  }
  return nullptr;
}

// It needs the batch.
inline const char* ReadMask(const gert::Shape* mask, WindowTilingData& tiling) {
  tiling.maskAxes = mask == nullptr ? 0 : mask->GetDimNum();
  if (!IsAbsentOr(mask, {tiling.tokens}) && !IsAbsentOr(mask, {tiling.tokens, tiling.topK})) {
    return "x_active_mask must have shape (Bs) or (Bs, K)";
  }
  if (mask != nullptr && tiling.tokens != tiling.batch) {
    return "x_active_mask cannot go with unequal batches";
  }
  return nullptr;
}

inline uint64_t ConfiguredMebibytes() {
  constexpr uint64_t kDefault = 200;
  const char* text = std::getenv("HCCL_BUFFSIZE");
  const uint64_t configured = text == nullptr ? 0 : std::strtoull(text, nullptr, 10);
  return configured == 0 ? kDefault : configured;
}

// The last step of a tiling. `dataBytes` is what the ranks may write into one window in a round.
inline ge::graphStatus PlanLaunch(gert::TilingContext* context, uint64_t dataBytes,
                                  WindowTilingData& tiling) {
  constexpr uint64_t kMebibyte = 1 << 20;
  const uint64_t needed = (kControlBytes + dataBytes + kMebibyte - 1) / kMebibyte;
  if (needed > ConfiguredMebibytes()) {
    const std::string why = "the call needs HCCL_BUFFSIZE of at least " + std::to_string(needed) +
                            " MB, but it is " + std::to_string(ConfiguredMebibytes());
    return fused::Refuse(context, why.c_str());
  }
  const char* group = context->GetAttrs()->GetStr(kGroup);
  if (fused::CheckGroup(context, group) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
  // The kernels give the server no task, but a communicator's windows come only with a tiling.
  AscendC::Mc2CcTilingConfig config(group, HCCL_CMD_ALLTOALL,
                                    "AlltoAll=level0:fullmesh;level1:pairwise");
  if (config.GetTiling(tiling.mc2InitTiling) != 0 || config.GetTiling(tiling.mc2CcTiling) != 0) {
    return fused::Refuse(context, "Hccl does not accept the group");
  }
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetBlockDim(std::min(platform.GetCoreNumAiv(), tiling.batch));
  context->SetScheduleMode(1);  // SyncAll needs all the cores to start together
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
  return ge::GRAPH_SUCCESS;
}

}  // namespace window_moe
