#include <cstring>

#include "host/scratch_arithmetic.h"
#include "tiling/high_level/normalization.h"

namespace AscendC {

using namespace scratch;
using comm_ops::host::Filled;

namespace {

constexpr uint32_t kFloatsInBlock = kBlock / kFloat;
constexpr char kRowsOfFloats[] = "a shape with elements and enough dimensions, of half or float";
constexpr char kScratchForARow[] = "enough scratch for one row";

bool IsUsable(const ge::Shape& shape, size_t rank, uint32_t type_size) {
  return shape.GetDimNum() >= rank && shape.GetShapeSize() > 0 && IsHalfOrFloat(type_size);
}

uint32_t RowsOf(const ge::Shape& shape) { return shape.GetDim(0) * shape.GetDim(1); }
uint32_t FloatBlocks(uint32_t count) { return RoundUp(count * kFloat, kBlock); }
uint32_t CopiesOfRound(uint32_t type_size, bool reuses) {
  return reuses && type_size == kFloat ? 2 : 3;
}

bool IsPaddedFrom(const ge::Shape& shape, const ge::Shape& original, uint32_t type_size) {
  return shape.GetDimNum() == 3 && original.GetDimNum() == 3 &&
         shape.GetDim(0) == original.GetDim(0) && shape.GetDim(1) == original.GetDim(1) &&
         original.GetDim(2) > 0 && original.GetDim(2) <= shape.GetDim(2) &&
         shape.GetDim(2) * type_size % kBlock == 0;
}

bool IsBasicBlock(uint32_t rows, uint32_t length) { return rows % 8 == 0 && length % 64 == 0; }

// The scratch starts with `statistics` floats, and then holds `copies` tensors of some whole rows.
// Returns how many rows, or 0 if there is no room for one.
uint32_t RowsThatFit(uint32_t floats, uint32_t statistics, uint32_t copies, uint32_t length) {
  return floats < statistics ? 0 : (floats - statistics) / copies / length;
}

template <class Tiling>
void PlanRounds(Tiling& plan, uint32_t rows, uint32_t length, uint32_t at_once,
                uint32_t statistics) {
  plan.inputXSize = rows * length;
  plan.meanVarSize = rows;
  plan.varianceTmpTensorSize = RoundUp(rows, kFloatsInBlock);
  plan.oneTmpSize = plan.inputRoundSize = at_once * length;
  plan.firstTmpStartPos = statistics;
  plan.secondTmpStartPos = statistics + plan.oneTmpSize;
  plan.loopRound = rows / at_once;
  plan.meanVarRoundSize = at_once;
  plan.meanVarTailSize = rows % at_once;
  plan.meanVarTailPos = rows - plan.meanVarTailSize;
  plan.inputTailSize = plan.meanVarTailSize * length;
  plan.inputTailPos = plan.meanVarTailPos * length;
}

// For LayerNorm, DeepNorm and GroupNorm. `round_off` may lower the rows of a round.
template <class Tiling, class RoundOff>
bool PlanWithMeans(Tiling& plan, uint32_t rows, uint32_t length, uint32_t floats,
                   uint32_t type_size, bool reuses, RoundOff round_off) {
  const uint32_t means = RoundUp(rows, kFloatsInBlock);
  const uint32_t statistics = type_size == kFloat ? 0 : 2 * means;
  plan.numberOfTmpBuf = CopiesOfRound(type_size, reuses);
  const uint32_t at_once = round_off(RowsThatFit(floats, statistics, plan.numberOfTmpBuf, length));
  if (at_once == 0) return false;
  PlanRounds(plan, rows, length, at_once, statistics);
  plan.meanTmpTensorSize = plan.varianceTmpTensorPos = means;
  plan.tmpBufSize = floats;
  plan.thirdTmpStartPos = plan.secondTmpStartPos + plan.oneTmpSize;
  plan.bshCurLength = plan.oneTmpSize;
  plan.bsCurLength = at_once;
  return true;
}

template <class Tiling>
Tiling WithShape(const ge::Shape& shape, uint32_t original_length) {
  Tiling plan;
  plan.bLength = shape.GetDim(0);
  plan.sLength = shape.GetDim(1);
  plan.hLength = shape.GetDim(2);
  plan.originalHLength = original_length;
  return plan;
}

void SizeWithMeans(uint32_t rows, uint32_t length, uint32_t copies, uint32_t& most,
                   uint32_t& least) {
  most = copies * FloatBlocks(rows * length) + 2 * FloatBlocks(rows);
  least = copies * FloatBlocks(length) + 2 * FloatBlocks(rows);
}

uint32_t BitsOf(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

}  // namespace

bool GetRmsNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                             uint32_t& least, bool isBasicBlock) {
  COMM_OPS_EXPECT(IsUsable(shape, 3, typeSize), kRowsOfFloats, false);
  const uint32_t rows = RowsOf(shape), length = shape.GetDim(2), copies = kFloat / typeSize;
  if (isBasicBlock && (!IsBasicBlock(rows, length) || length >= 2048)) return false;
  most = (copies * rows * length + RoundUp(rows, kBlock / typeSize)) * kFloat;
  least = copies * length * kFloat + kBlock;
  return true;
}

bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t scratchBytes,
                          uint32_t typeSize, Filled<tiling::RmsNormTiling> result,
                          bool isBasicBlock) {
  uint32_t most, least;
  if (!GetRmsNormMaxMinTmpSize(shape, typeSize, most, least, isBasicBlock) ||
      !IsPaddedFrom(shape, original, typeSize) || scratchBytes < least) {
    return false;
  }
  auto plan = WithShape<tiling::RmsNormTiling>(shape, original.GetDim(2));
  const uint32_t rows = RowsOf(shape), row_bytes = least - kBlock;
  uint32_t at_once = std::min(rows, scratchBytes / row_bytes);
  while (at_once * row_bytes + FloatBlocks(at_once) > scratchBytes) --at_once;
  at_once = !isBasicBlock ? std::min(at_once, 255u) : at_once < 8 ? at_once : RoundDown(at_once, 8);
  plan.reciprocalOfHLength = 1.0 / plan.originalHLength;
  plan.mainBsLength = at_once;
  plan.mainBsLengthAlign = RoundUp(at_once, kFloatsInBlock);
  plan.mainBshLength = at_once * plan.hLength;
  plan.loopRound = rows / at_once;
  plan.tailBsLength = rows % at_once;
  plan.tailBshLength = plan.tailBsLength * plan.hLength;
  plan.inputTailPos = plan.loopRound * plan.mainBshLength;
  result.Set(plan);
  return true;
}

void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                               uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsUsable(shape, 3, typeSize), kRowsOfFloats);
  SizeWithMeans(RowsOf(shape), shape.GetDim(2), CopiesOfRound(typeSize, isReuseSource), most,
                least);
}

void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                              bool isReuseSource, Filled<tiling::LayerNormTiling> result) {
  COMM_OPS_EXPECT(IsUsable(shape, 4, typeSize), kRowsOfFloats);
  auto plan = WithShape<tiling::LayerNormTiling>(shape, shape.GetDim(3));
  plan.lastDimValueBack = 1.0f / plan.originalHLength;
  const auto at_most_all = [&](uint32_t fitting) { return std::min(fitting, RowsOf(shape)); };
  COMM_OPS_EXPECT(PlanWithMeans(plan, RowsOf(shape), plan.hLength, scratchBytes / kFloat, typeSize,
                                isReuseSource, at_most_all),
                  kScratchForARow);
  result.Set(plan);
}

void GetLayerNormNDTillingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                               bool isReuseSource, Filled<tiling::LayerNormTiling> result) {
  GetLayerNormNDTilingInfo(shape, scratchBytes, typeSize, isReuseSource, result);
}

bool GetDeepNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                              bool isBasicBlock, uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsUsable(shape, 3, typeSize), kRowsOfFloats, false);
  if (isBasicBlock && !IsBasicBlock(RowsOf(shape), shape.GetDim(2))) return false;
  GetLayerNormMaxMinTmpSize(shape, typeSize, isReuseSource, most, least);
  return true;
}

bool GetDeepNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t scratchBytes,
                           uint32_t typeSize, bool isReuseSource, bool isBasicBlock,
                           Filled<tiling::DeepNormTiling> result) {
  uint32_t most, least;
  auto plan = WithShape<tiling::DeepNormTiling>(shape, original.GetDim(2));
  if (!GetDeepNormMaxMinTmpSize(shape, typeSize, isReuseSource, isBasicBlock, most, least) ||
      scratchBytes < least || !IsPaddedFrom(shape, original, typeSize) || plan.hLength > 2040 ||
      (isBasicBlock && plan.originalHLength != plan.hLength)) {
    return false;
  }
  plan.lastDimValueBack = 1.0f / plan.originalHLength;
  PlanWithMeans(plan, RowsOf(shape), plan.hLength, scratchBytes / kFloat, typeSize, isReuseSource,
                [&](uint32_t fitting) {
                  fitting = std::min(fitting, RowsOf(shape));
                  return isBasicBlock && fitting >= 8 ? RoundDown(fitting, 8) : fitting;
                });
  result.Set(plan);
  return true;
}

void GetGroupNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                               uint32_t groups, uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsUsable(shape, 4, typeSize) && groups > 0, kRowsOfFloats);
  const uint32_t plane = RoundUp(shape.GetDim(2) * shape.GetDim(3), kBlock / typeSize);
  SizeWithMeans(shape.GetDim(0) * groups, shape.GetDim(1) / groups * plane,
                CopiesOfRound(typeSize, isReuseSource), most, least);
}

void GetGroupNormNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                              bool isReuseSource, uint32_t groups,
                              Filled<tiling::GroupNormTiling> result) {
  COMM_OPS_EXPECT(IsUsable(shape, 4, typeSize), kRowsOfFloats);
  COMM_OPS_EXPECT(groups > 0 && shape.GetDim(1) % groups == 0, "groups that divide the channels");
  tiling::GroupNormTiling plan;
  plan.n = shape.GetDim(0);
  plan.c = shape.GetDim(1);
  plan.hw = shape.GetDim(2) * shape.GetDim(3);
  plan.g = groups;
  plan.d = plan.c / groups;
  plan.hwAlignSize = RoundUp(plan.hw, kBlock / typeSize);
  plan.dhwAlignSize = plan.d * plan.hwAlignSize;
  plan.factor = 1.0f / (plan.d * plan.hw);

  // Small groups are added up in equal repeats of whole blocks, 255 to an instruction.
  uint32_t blocks = 8;
  while (plan.dhwAlignSize / kFloatsInBlock % blocks != 0) --blocks;
  plan.smallShape = plan.hwAlignSize <= 64 && plan.dhwAlignSize <= 64 * blocks;
  const auto round_off = [&](uint32_t fitting) {
    const uint32_t repeats = plan.dhwAlignSize / (blocks * kFloatsInBlock);
    if (plan.smallShape) fitting = std::min(fitting, RoundDown(255 / repeats, 8));
    const bool holds_weights = typeSize == kFloat || fitting * plan.dhwAlignSize >= plan.c;
    return holds_weights ? std::min(fitting, plan.n * groups) : 0;
  };
  COMM_OPS_EXPECT(
      PlanWithMeans(plan, plan.n * groups, plan.dhwAlignSize,
                    RoundDown(scratchBytes, kBlock) / kFloat, typeSize, isReuseSource, round_off),
      kScratchForARow);
  result.Set(plan);
}

bool GetBatchNormMaxMinTmpSize(const ge::Shape& shape, const ge::Shape& original, uint32_t typeSize,
                               bool, uint32_t& most, uint32_t& least, bool isBasicBlock) {
  COMM_OPS_EXPECT(IsUsable(shape, 3, typeSize) && IsUsable(original, 3, typeSize), kRowsOfFloats,
                  false);
  const uint32_t rows = original.GetDim(0), columns = shape.GetDim(1) * shape.GetDim(2);
  if (isBasicBlock && !IsBasicBlock(rows, columns)) return false;
  const uint32_t fewest_columns = isBasicBlock ? 64 : kBlock / typeSize;
  most = 3 * FloatBlocks(rows * columns) + 2 * FloatBlocks(columns);
  least = 3 * rows * fewest_columns * kFloat + 2 * FloatBlocks(columns);
  return true;
}

bool GetBatchNormNDTilingInfo(const ge::Shape& shape, const ge::Shape& original,
                              uint32_t scratchBytes, uint32_t typeSize, bool isReuseSource,
                              Filled<tiling::BatchNormTiling> result, bool isBasicBlock) {
  uint32_t most, least;
  const uint32_t rows = original.GetDim(0), columns = shape.GetDim(1) * shape.GetDim(2);
  if (!GetBatchNormMaxMinTmpSize(shape, original, typeSize, isReuseSource, most, least,
                                 isBasicBlock) ||
      scratchBytes < least || columns * typeSize % kBlock != 0) {
    return false;
  }
  tiling::BatchNormTiling plan;
  plan.originalBLength = rows;
  plan.meanVarSize = plan.varianceTmpTensorPos = columns;
  plan.tmpBufSize = scratchBytes / kFloat;
  plan.firstTmpStartPos = typeSize == kFloat ? 0 : 2 * columns;
  const uint32_t fitting = RowsThatFit(plan.tmpBufSize, plan.firstTmpStartPos, 3, rows);
  plan.shCurLength = RoundDown(std::min(fitting, columns), isBasicBlock ? 64 : kBlock / typeSize);
  plan.oneTmpSize = plan.bshCurLength = plan.shCurLength * rows;
  plan.secondTmpStartPos = plan.firstTmpStartPos + plan.oneTmpSize;
  plan.thirdTmpStartPos = plan.secondTmpStartPos + plan.oneTmpSize;
  plan.loopRound = columns / plan.shCurLength;
  plan.meanVarTailSize = columns % plan.shCurLength;
  plan.meanVarTailPos = plan.inputTailPos = columns - plan.meanVarTailSize;
  plan.inputTailSize = plan.meanVarTailSize * rows;
  plan.firstDimValueBack = 1.0f / rows;
  plan.castHalfRepStride = 4;
  plan.shCurLengthBlockNum = plan.shCurLength / kFloatsInBlock;
  plan.castHalfOutRepStride = columns / (kBlock / kHalf);
  result.Set(plan);
  return true;
}

void GetNormalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t weightSize, uint32_t typeSize, bool,
                               bool, bool, uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsUsable(shape, 2, typeSize), kRowsOfFloats);
  const uint32_t rows = shape.GetDim(0);
  const uint32_t row_bytes = RoundUp(shape.GetDim(1), kBlock / typeSize) * kFloat;
  most = 2 * (RoundUp(rows, 8) + 1) * row_bytes;
  least = std::max(FloatBlocks(rows), (weightSize == kFloat ? 2 : 4) * row_bytes);
}

void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool, bool, bool,
                               uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsUsable(shape, 2, typeSize), kRowsOfFloats);
  GetNormalizeMaxMinTmpSize(shape, typeSize, typeSize, false, true, false, most, least);
  most += FloatBlocks(shape.GetDim(0));
  least += FloatBlocks(shape.GetDim(0));
}

void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                              bool, bool, Filled<tiling::LayerNormSeparateTiling> result) {
  COMM_OPS_EXPECT(IsUsable(shape, 2, typeSize), kRowsOfFloats);
  tiling::LayerNormSeparateTiling plan;
  plan.aLength = shape.GetDim(0);
  plan.rLength = shape.GetDim(1);
  plan.numberOfTmpBuf = 2;
  plan.tmpBufSize = scratchBytes / kFloat;
  const uint32_t pitch = RoundUp(plan.rLength, kBlock / typeSize);
  const uint32_t variances = RoundUp(plan.aLength, kFloatsInBlock);
  plan.aCurLength = std::min(RowsThatFit(plan.tmpBufSize, variances, 2, pitch), plan.aLength);
  COMM_OPS_EXPECT(plan.aCurLength > 0, kScratchForARow);
  PlanRounds(plan, plan.aLength, pitch, plan.aCurLength, variances);
  plan.arCurLength = plan.oneTmpSize;
  plan.rValueBack = 1.0f / plan.rLength;
  result.Set(plan);
}

void GetWelfordUpdateMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t,
                                   bool isReuseSource, bool, uint32_t& most, uint32_t& least) {
  least = (typeSize == kHalf ? 3 : 2 - isReuseSource) * kRepeat;
  most = DivideUp(RowsOf(shape) * kFloat, kRepeat) * least;
}

void GetWelfordFinalizeMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool, uint32_t& most,
                                     uint32_t& least) {
  least = 4 * kRepeat;
  most = 2 * kRepeat + 2 * std::max<uint32_t>(shape.GetDim(0) * kFloat, kRepeat);
}

void GetLayerNormGradMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                                   uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsUsable(shape, 3, typeSize), kRowsOfFloats);
  const uint32_t rows = RowsOf(shape), length = shape.GetDim(2);
  const uint32_t row_bytes = (typeSize == kHalf ? 9 : isReuseSource ? 4 : 6) * length * typeSize;
  most = std::max(rows, length) * row_bytes;
  least = std::min(rows, length) * row_bytes;
}

// As in CANN, the rows of a round are rounded up to a block, which can outgrow the scratch.
void GetLayerNormGradNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                                  bool isReuseSource, Filled<tiling::LayerNormGradTiling> result) {
  COMM_OPS_EXPECT(IsUsable(shape, 4, typeSize), kRowsOfFloats);
  auto plan = WithShape<tiling::LayerNormGradTiling>(shape, shape.GetDim(3));
  const bool reuses = isReuseSource && typeSize == kFloat;
  const uint32_t copies = typeSize == kHalf ? 9 : reuses ? 4 : 6;
  plan.stackBufferSize = scratchBytes;
  plan.nohCalSize =
      RoundUp(RowsThatFit(scratchBytes / kFloat, 0, copies, plan.hLength), kBlock / typeSize);
  COMM_OPS_EXPECT(plan.nohCalSize > 0, kScratchForARow);
  const uint32_t size = plan.oneCalSize = plan.nohCalSize * plan.hLength;
  plan.loopNum = RowsOf(shape) / plan.nohCalSize;
  plan.nohTailSize = RowsOf(shape) % plan.nohCalSize;
  plan.tailSize = plan.nohTailSize * plan.hLength;
  plan.tmpTensorBSHSize = plan.pdVarTensorSize = plan.pdMeanTensorSize = size;
  plan.x1TensorSize = plan.x2TensorSize = plan.x3TensorSize = size;
  plan.tmpTensorSize = plan.tmpTensor1Size = plan.tmpTensor2Size = size;

  uint32_t next = 0;
  const auto place = [&](bool is_needed) { return is_needed ? next += size : 0; };
  plan.pdVarTensorPos = place(true);
  plan.pdMeanTensorPos = place(true);
  plan.x1TensorPos = place(!reuses);
  plan.x2TensorPos = place(!reuses);
  plan.x3TensorPos = place(true);
  plan.tmpTensorPos = place(typeSize == kHalf);
  plan.tmpTensor1Pos = place(typeSize == kHalf);
  plan.tmpTensor2Pos = place(typeSize == kHalf);
  plan.lastDimValueBack = BitsOf(1.0f / plan.originalHLength);
  plan.lastDimValueBackMulTwo = BitsOf(2.0f / plan.originalHLength);
  result.Set(plan);
}

void GetLayerNormGradBetaMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool,
                                       uint32_t& most, uint32_t& least) {
  least = (typeSize == kHalf ? 4 : 2) * shape.GetDim(2) * kFloat;
  most = RowsOf(shape) * least;
}

void GetLayerNormGradBetaNDTilingInfo(const ge::Shape& shape, uint32_t scratchBytes,
                                      uint32_t typeSize, bool,
                                      Filled<tiling::LayerNormGradBetaTiling> result) {
  COMM_OPS_EXPECT(IsUsable(shape, 4, typeSize), kRowsOfFloats);
  auto plan = WithShape<tiling::LayerNormGradBetaTiling>(shape, shape.GetDim(3));
  const bool is_half = typeSize == kHalf;
  plan.stackBufferSize = scratchBytes / kFloat;
  plan.bsLength = RowsOf(shape);
  plan.bshLength = plan.bsLength * plan.hLength;
  plan.numberOfTmpBuf = 1 + is_half;
  plan.betaTempTensorPos = is_half * plan.hLength;
  plan.inputDyTmpTensorPos = 2 * plan.betaTempTensorPos;
  plan.bsCurLength =
      std::min(plan.bsLength, RowsThatFit(plan.stackBufferSize, plan.inputDyTmpTensorPos,
                                          plan.numberOfTmpBuf, plan.hLength));
  COMM_OPS_EXPECT(plan.bsCurLength > 0, kScratchForARow);
  plan.oneCalSize = plan.bshCurLength = plan.bsCurLength * plan.hLength;
  plan.resForGammaTmpTensorPos = plan.inputDyTmpTensorPos + is_half * plan.oneCalSize;
  plan.loopRound = plan.bsLength / plan.bsCurLength;
  plan.bsTailSize = plan.bsLength % plan.bsCurLength;
  plan.inputTailSize = plan.bsTailSize * plan.hLength;
  plan.inputTailPos = plan.bshLength - plan.inputTailSize;
  result.Set(plan);
}

}  // namespace AscendC
