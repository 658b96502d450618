// The OpDef parts and tiling steps that the tiled matmul operators share.
#pragma once

#include <algorithm>
#include <vector>

#include "fused_tiling.h"
#include "hccl/hccl_types.h"
#include "register/op_def_registry.h"
#include "tiled_matmul_tiling.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace tiled_matmul {

constexpr size_t kX1 = 0;
constexpr size_t kX2 = 1;
constexpr size_t kBias = 2;

inline void TakeFloats(ops::OpParamDef& tensor, ge::DataType withBfloat16 = ge::DT_BF16) {
  tensor.DataType({ge::DT_FLOAT16, withBfloat16, ge::DT_FLOAT})
      .Format({ge::FORMAT_ND, ge::FORMAT_ND, ge::FORMAT_ND});
}

// Everything up to the first output and the first attribute.
inline void Define(ops::OpDef& op) {
  TakeFloats(op.Input("x1").ParamType(ops::REQUIRED).AutoContiguous());
  TakeFloats(op.Input("x2").ParamType(ops::REQUIRED).AutoContiguous());
  // The cube cores of A2 and A3 take no bfloat16 bias.
  TakeFloats(op.Input("bias").ParamType(ops::OPTIONAL).AutoContiguous(), ge::DT_FLOAT);
  TakeFloats(op.Output("output").ParamType(ops::REQUIRED));
  op.Attr("group").AttrType(ops::REQUIRED).String();

  op.AICore().AddConfig("ascend910b");
  op.AICore().AddConfig("ascend910_93");
  op.MC2().HcclGroup("group");
  op.MC2().HcclServerType(ops::HcclServerType::AICPU);
#ifndef COMM_OPS_NO_ASCEND950  // CANN 8.5 refuses the name
  op.AICore().AddConfig("ascend950");
  op.MC2().HcclServerType(ops::HcclServerType::CCU, "ascend950");
#endif
}

inline ge::DataType TypeOf(const gert::TilingContext* context) {
  return context->GetInputDesc(kX1)->GetDataType();
}

// Logs `rule` if it is broken, so that a step which returns false has said why.
inline bool Require(const gert::TilingContext* context, bool holds, const char* rule) {
  if (!holds) fused::Refuse(context, rule);
  return holds;
}

// Sets m, k and n. All but the last axis of x1 count as rows.
template <typename Tiling>
bool ReadSizes(const gert::TilingContext* context, Tiling& tiling) {
  const gert::Shape& x1 = context->GetInputShape(kX1)->GetStorageShape();
  const gert::Shape& x2 = context->GetInputShape(kX2)->GetStorageShape();
  const gert::StorageShape* bias = context->GetOptionalInputShape(kBias);
  const ge::DataType biasType = TypeOf(context) == ge::DT_FLOAT16 ? ge::DT_FLOAT16 : ge::DT_FLOAT;
  if (!Require(context, x1.GetDimNum() >= 2, "x1 must have at least 2 axes") ||
      !Require(context, x2.GetDimNum() == 2 && x2.GetDim(0) >= 1,
               "x2 must be [K, N] with K at least 1") ||
      !Require(context, x1.GetDim(x1.GetDimNum() - 1) == x2.GetDim(0),
               "x1's last axis must equal x2's first") ||
      !Require(context, bias == nullptr || bias->GetStorageShape() == gert::Shape{x2.GetDim(1)},
               "bias must be [N]") ||
      !Require(context, fused::IsAbsentOrOfType(context, kBias, biasType),
               "bias must be float16 with float16, and otherwise float32")) {
    return false;
  }
  tiling.k = x2.GetDim(0);
  tiling.n = x2.GetDim(1);
  tiling.m = x1.GetShapeSize() / tiling.k;
  return Require(context, std::max({tiling.m, tiling.k, tiling.n}) <= INT32_MAX,
                 "M, K and N must fit in int32");
}

// `rowBytes` is what the collective moves for one row of x1.
inline bool ChooseTurns(const gert::TilingContext* context, uint64_t rowBytes,
                        TiledMatmulTilingData& tiling) {
  // Enough turns to overlap, but none so short that the cube cores idle.
  constexpr uint64_t kWantedTurns = 4;
  constexpr uint64_t kRowStep = 64;
  constexpr uint64_t kMaxTransferBytes = 256 << 20;  // of a CCU server
  const uint64_t steps = (tiling.m + kWantedTurns * kRowStep - 1) / (kWantedTurns * kRowStep);
  tiling.turnRows = std::min({steps * kRowStep, kMaxTransferBytes / rowBytes, tiling.m});
  tiling.turns = tiling.turnRows == 0 ? 0 : tiling.m / tiling.turnRows;
  return Require(context, tiling.turnRows > 0 && tiling.m / tiling.turnRows <= UINT8_MAX,
                 "the rows must make 1 to 255 turns of at most 256 MB");
}

// Splits one turn's product into at most `cores` blocks.
inline bool TileProduct(gert::TilingContext* context, uint32_t cores,
                        TiledMatmulTilingData& tiling) {
  using matmul_tiling::CubeFormat;
  using matmul_tiling::DataType;
  using matmul_tiling::TPosition;
  // The two enumerations agree on these types.
  const auto type = static_cast<DataType>(TypeOf(context));
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  matmul_tiling::MultiCoreMatmulTiling cube(platform);
  cube.SetDim(cores);
  cube.SetAType(TPosition::GM, CubeFormat::ND, type);
  cube.SetBType(TPosition::GM, CubeFormat::ND, type);
  cube.SetCType(TPosition::GM, CubeFormat::ND, type);
  cube.SetBiasType(TPosition::GM, CubeFormat::ND,
                   type == DataType::DT_BF16 ? DataType::DT_FLOAT : type);
  cube.EnableBias(context->GetOptionalInputShape(kBias) != nullptr);
  cube.SetOrgShape(tiling.turnRows, tiling.n, tiling.k);
  cube.SetShape(tiling.turnRows, tiling.n, tiling.k);
  return Require(context, cube.GetTiling(tiling.cube) == 0, "the matmul tiling failed");
}

inline bool ConfigureHccl(const gert::TilingContext* context, HcclCMDType collective,
                          const char* algorithm, TiledMatmulTilingData& tiling) {
  const ge::DataType type = TypeOf(context);
  const HcclDataType hcclType = type == ge::DT_FLOAT16 ? HCCL_DATA_TYPE_FP16
                                : type == ge::DT_BF16  ? HCCL_DATA_TYPE_BFP16
                                                       : HCCL_DATA_TYPE_FP32;
  const char* group = context->GetAttrs()->GetStr(0);
  if (fused::CheckGroup(context, group) != ge::GRAPH_SUCCESS) return false;
  AscendC::Mc2CcTilingConfig config(group, collective, algorithm, HCCL_REDUCE_SUM, hcclType,
                                    hcclType);
  return Require(
      context,
      config.GetTiling(tiling.mc2InitTiling) == 0 && config.GetTiling(tiling.mc2CcTiling) == 0,
      "the Hccl tiling failed");
}

}  // namespace tiled_matmul
