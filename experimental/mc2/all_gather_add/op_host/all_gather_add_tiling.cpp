#include "../op_kernel/all_gather_add_tiling.h"

#include <algorithm>
#include <cstdio>

#include "hccl/hccl_types.h"
#include "register/op_def_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

#if __has_include("log/log.h")
#include "log/log.h"
#endif

namespace optiling {
namespace {

constexpr uint64_t kAlignmentBytes = 512;  // GM is quickest at this alignment
constexpr uint64_t kMinTileBytes = 1024;
// Enough turns to overlap, but none so short that its latency dominates.
constexpr uint64_t kWantedTurns = 4;
constexpr uint64_t kMinTurnBytes = 32 << 10;
constexpr uint64_t kMaxTransferBytes = 256 << 20;  // of a CCU server
constexpr uint64_t kMaxTurns = UINT8_MAX;

uint64_t CeilDiv(uint64_t value, uint64_t divisor) { return (value + divisor - 1) / divisor; }

uint64_t AlignUp(uint64_t bytes) { return CeilDiv(bytes, kAlignmentBytes) * kAlignmentBytes; }

uint64_t AlignDown(uint64_t bytes) { return bytes / kAlignmentBytes * kAlignmentBytes; }

// Not fused::Refuse, so that this folder builds with CANN's headers alone.
ge::graphStatus Refuse(const gert::TilingContext* context, const char* why) {
#ifdef OP_LOGE
  OP_LOGE(context->GetNodeName(), "%s", why);
#else
  std::fprintf(stderr, "%s: %s\n", context->GetNodeName(), why);
#endif
  return ge::GRAPH_FAILED;
}

// Null if the shapes fit.
const char* BrokenShapeRule(const gert::TilingContext* context, int64_t ranks) {
  const gert::Shape& a = context->GetInputShape(0)->GetStorageShape();
  if (a.GetDimNum() != 2) return "a must have 2 axes";
  if (ranks < 1) return "rank_size must be at least 1";
  const gert::Shape gathered{ranks * a.GetDim(0), a.GetDim(1)};
  const bool fit = context->GetInputShape(1)->GetStorageShape() == gathered &&
                   context->GetOutputShape(0)->GetStorageShape() == gathered &&
                   context->GetOutputShape(1)->GetStorageShape() == gathered;
  return fit ? nullptr : "b and both outputs must have a's columns and rank_size times its rows";
}

// The longest tile for which the kernel's three queues, and two float copies for bfloat16, fit.
uint64_t MaxTileBytes(const platform_ascendc::PlatformAscendC& platform, ge::DataType type) {
  uint64_t ubBytes = 0;
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
  const uint64_t tilesInUb = 3 * kAllGatherAddBuffers + (type == ge::DT_BF16 ? 4 : 0);
  return AlignDown(ubBytes / tilesInUb);
}

bool ConfigureHccl(const char* group, HcclDataType type, AllGatherAddTilingData& tiling) {
  AscendC::Mc2CcTilingConfig config(group, HCCL_CMD_ALLGATHER, "AllGather=level0:doublering",
                                    HCCL_REDUCE_SUM, type, type);
  return config.GetTiling(tiling.mc2InitTiling) == 0 && config.GetTiling(tiling.mc2CcTiling) == 0;
}

ge::graphStatus TileAllGatherAdd(gert::TilingContext* context) {
  const char* group = context->GetAttrs()->GetStr(0);
  const int64_t ranks = *context->GetAttrs()->GetInt(1);
  // CANN takes an empty name for "no communicator", and would launch the kernel without one.
  if (*group == '\0') return Refuse(context, "group must name a communicator");
  if (const char* rule = BrokenShapeRule(context, ranks)) return Refuse(context, rule);

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  const uint64_t cores = platform.GetCoreNumAiv();
  const ge::DataType type = context->GetInputDesc(0)->GetDataType();
  const uint64_t elementBytes = ge::GetSizeByDataType(type);
  const uint64_t elements = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
  const uint64_t bytes = elements * elementBytes;

  const uint64_t wantedTurnBytes = std::max(AlignUp(CeilDiv(bytes, kWantedTurns)), kMinTurnBytes);
  const uint64_t turnBytes =
      std::min({wantedTurnBytes, AlignDown(kMaxTransferBytes / ranks), bytes});
  if (turnBytes == 0 || bytes / turnBytes > kMaxTurns) {
    return Refuse(context, "a must make 1 to 255 turns that gather at most 256 MB each");
  }
  const uint64_t shareBytes = std::max(AlignUp(CeilDiv(ranks * turnBytes, cores)), kMinTileBytes);
  const uint64_t tileBytes = std::min(shareBytes, MaxTileBytes(platform, type));

  auto* tiling = context->GetTilingData<AllGatherAddTilingData>();
  if (tiling == nullptr) return Refuse(context, "the tiling data does not fit");
  tiling->rankElements = elements;
  tiling->turnElements = turnBytes / elementBytes;
  tiling->turns = bytes / turnBytes;
  tiling->tileElements = tileBytes / elementBytes;
  tiling->ranks = ranks;

  context->SetBlockDim(std::min(cores, ranks * CeilDiv(turnBytes, tileBytes)));
  context->SetScheduleMode(1);  // SyncAll needs all the cores to start together
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
  HcclDataType hcclType = HCCL_DATA_TYPE_FP32;
  context->SetTilingKey(ALL_GATHER_ADD_KEY_FLOAT32);
  if (type == ge::DT_FLOAT16) {
    hcclType = HCCL_DATA_TYPE_FP16;
    context->SetTilingKey(ALL_GATHER_ADD_KEY_FLOAT16);
  } else if (type == ge::DT_BF16) {
    hcclType = HCCL_DATA_TYPE_BFP16;
    context->SetTilingKey(ALL_GATHER_ADD_KEY_BFLOAT16);
  }
  if (!ConfigureHccl(group, hcclType, *tiling)) return Refuse(context, "the Hccl tiling failed");
  return ge::GRAPH_SUCCESS;
}

}  // namespace

IMPL_OP_OPTILING(AllGatherAdd).Tiling(TileAllGatherAdd);

}  // namespace optiling
