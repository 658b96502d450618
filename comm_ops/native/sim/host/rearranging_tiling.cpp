#include "host/scratch_arithmetic.h"
#include "kernel_tiling/format_conversion.h"
#include "tiling/high_level/rearranging.h"

namespace AscendC {

using namespace scratch;
using comm_ops::host::Filled;

namespace {

constexpr uint32_t kSide = 16;  // of a fractal
constexpr uint32_t kFractalElements = kSide * kSide;
constexpr uint32_t kRecord = 8;  // the bytes of a score with its index
constexpr uint32_t kPatternBytes = 64;

// The values of the kernel's TransposeType.
enum : uint32_t { kSwapToNd = 1, kSwapToNz, kSplitToNz, kSplitToNd, kJoinToNd, kJoinToNz, kPlain };

// clang-format off
tiling::ConfusionTransposeTiling PlanSwap(const ge::Shape& shape, uint32_t block, uint32_t room) {
  const uint32_t batches = shape.GetDim(0), outer = shape.GetDim(1);
  const uint32_t rows = RoundUp(shape.GetDim(2), kSide), columns = RoundUp(shape.GetDim(3), kSide);
  const uint32_t strip = rows * kSide, rounds = strip / room;
  return {block, batches, outer, columns, rows, columns / kSide,
          room, room / kSide, strip, rounds, strip % room,
          rows * columns, outer * rows * columns, outer * columns, outer * kSide,
          room / kSide * rounds * outer * columns};
}

tiling::ConfusionTransposeTiling PlanHeads(const ge::Shape& shape, uint32_t block, uint32_t type) {
  const uint32_t batches = shape.GetDim(0), heads = shape.GetDim(1), depth = shape.GetDim(3);
  const uint32_t rows = RoundUp(shape.GetDim(2), kSide), hidden = heads * depth;
  const uint32_t head = RoundUp(depth, kSide), all = RoundUp(hidden, kSide);  // with padding
  const uint32_t split_size = heads * rows * head, joined_size = rows * all;
  if (type == kSplitToNz) {
    return {block, batches, heads, depth, kSide / block, hidden, all / kSide, rows / kSide, all,
            rows, head / kSide, head, head - depth, rows * kSide, heads * head / kSide,
            split_size, joined_size};
  }
  if (type == kSplitToNd) {
    return {block, batches, heads, depth, hidden, all / kSide, rows / kSide, head / kSide, head,
            head - depth, rows * kSide, heads * head / kSide, rows * head, head * kSide,
            head * block, split_size, joined_size, kSide / block};
  }
  return {block, batches, heads, depth, hidden, all / kSide, rows / kSide, head / kSide, all,
          rows * kSide, all * kSide, all * block, split_size, joined_size, kSide / block};
}
// clang-format on

// The scratch is two halves, each of groups of 16 blocks.
template <class Tiling>
Tiling PlanHalves(const ge::Shape& shape, uint32_t scratch_bytes, uint32_t type_size) {
  Tiling plan;
  plan.srcHeight = shape.GetDim(0);
  plan.srcWidth = shape.GetDim(1);
  plan.tmpBuffer1BlockNum = scratch_bytes / (2 * kSide * kBlock);
  plan.tmpBuffer1RowNum = plan.widthTiling = kSide * plan.tmpBuffer1BlockNum;
  plan.tmpBuffer2Offset = plan.widthTiling * kBlock / type_size;
  return plan;
}

// The part that starts at bit `first` of a mask with a bit for each of `count` records, which are
// `step` bits apart.
uint32_t RecordMask(uint32_t count, uint32_t step, uint32_t first) {
  uint32_t mask = 0;
  for (uint32_t bit = 0; bit < 32 && first + bit < count * step; bit += step) mask |= 1u << bit;
  return mask;
}

void PlanShortRows(tiling::TopkTiling& plan, uint32_t k, uint32_t type_size, bool has_indices,
                   bool is_largest) {
  const uint32_t count = plan.allDataSize;
  plan.innerDataSize = count * kRecord / type_size;
  plan.topkMrgSrc1MaskSizeOffset = plan.innerDataSize + (is_largest ? 0 : count);
  plan.tmpLocalSize = plan.topkMrgSrc1MaskSizeOffset + kPatternBytes / type_size;
  if (!has_indices) {
    plan.topkNSmallSrcIndexOffset = plan.tmpLocalSize;
    plan.tmpLocalSize += count * sizeof(int32_t) / type_size;
  }
  plan.vreduceIdxMask0 = RecordMask(k, 2, 0) << 1;
  plan.vreduceIdxMask1 = RecordMask(k, 2, 32) << 1;
  if (type_size == kFloat) {
    plan.vreduceValMask0 = RecordMask(k, 2, 0);
    plan.vreduceValMask1 = RecordMask(k, 2, 32);
    return;
  }
  uint32_t first = 0;
  for (uint16_t* mask :
       {&plan.vreducehalfValMask0, &plan.vreducehalfValMask1, &plan.vreducehalfValMask2,
        &plan.vreducehalfValMask3, &plan.vreducehalfValMask4, &plan.vreducehalfValMask5,
        &plan.vreducehalfValMask6, &plan.vreducehalfValMask7}) {
    *mask = RecordMask(k, 4, first);
    first += 16;
  }
}

void PlanLongRows(tiling::TopkTiling& plan, uint32_t length, uint32_t k, uint32_t type_size,
                  bool has_indices) {
  const int32_t record = kRecord / type_size;
  plan.innerDataSize = length * record;
  plan.srcIndexOffset = has_indices ? 0 : 2 * plan.innerDataSize;
  plan.tmpLocalSize = 2 * plan.innerDataSize + (has_indices ? 0 : plan.innerDataSize / 2);
  plan.sortRepeat = length / 32;
  plan.mrgSortRepeat = plan.copyUbToUbBlockCount = length / 4;
  plan.kAlignTwoBytes = RoundUp(k, kBlock / kHalf);
  plan.maskVreducev2FourBytes = 2 * k;
  plan.maskVreducev2TwoBytes = 4 * k;
  plan.mrgSortSrc1offset = plan.mrgSortTwoQueueSrc1Offset = record;
  plan.mrgSortSrc2offset = 2 * record;
  plan.mrgSortSrc3offset = 3 * record;
  plan.mrgFourQueueTailPara1 = 2 * length;
  plan.mrgFourQueueTailPara2 = kFloat / type_size;
}

}  // namespace

void GetTransposeMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t type,
                               uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(type >= kSwapToNd && type <= kPlain, "a type from 1 to 7");
  least = (type == kPlain ? 0 : type <= kSwapToNz ? 1 : 2) * kFractalElements * typeSize;
  most = type <= kSwapToNz ? RoundUp(shape.GetDim(2), kSide) * kSide * typeSize : least;
}

void GetTransposeTilingInfo(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                            uint32_t type, FilledTransposeTiling result) {
  if (type == kPlain)
    return GetConfusionTransposeOnlyTilingInfo(shape, scratchBytes, typeSize, result);
  COMM_OPS_EXPECT(
      type >= kSwapToNd && type < kPlain && shape.GetDimNum() == 4 && IsHalfOrFloat(typeSize),
      "a type from 1 to 7, and four dimensions of elements with 2 or 4 bytes");
  const uint32_t room = RoundDown(scratchBytes / typeSize, kFractalElements);
  COMM_OPS_EXPECT(type > kSwapToNz || room > 0, "enough scratch for one fractal");
  result.Set(type <= kSwapToNz ? PlanSwap(shape, kBlock / typeSize, room)
                               : PlanHeads(shape, kBlock / typeSize, type));
}

void GetConfusionTransposeOnlyTilingInfo(const ge::Shape& shape, uint32_t, uint32_t typeSize,
                                         FilledTransposeTiling result) {
  COMM_OPS_EXPECT(IsHalfOrFloat(typeSize), "elements of 2 or 4 bytes");
  const uint32_t block = kBlock / typeSize, rows = shape.GetDim(0), columns = shape.GetDim(1);
  result.Set(
      tiling::ConfusionTransposeTiling{block, rows, columns, rows / kSide, rows, columns / block});
}

bool GetTransDataMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& source,
                               const ge::Shape& target, ge::DataType, const TransDataConfig& config,
                               uint32_t& most, uint32_t& least) {
  const bool packs = config.srcFormat == DataFormat::NCDHW;
  const DataFormat packed = packs ? config.dstFormat : config.srcFormat;
  const ge::Shape& plain = packs ? source : target;
  COMM_OPS_EXPECT((packs || config.dstFormat == DataFormat::NCDHW) &&
                      packed >= DataFormat::NDC1HWC0 && plain.GetDimNum() == 5,
                  "NCDHW on one side, and NDC1HWC0 or FRACTAL_Z_3D on the other", false);
  const auto size = [&](size_t axis) { return static_cast<uint32_t>(plain.GetDim(axis)); };
  const comm_ops::FormatConversion conversion = {
      size(0), size(1), size(2), size(3) * size(4), packs, packed == DataFormat::FRACTAL_Z_3D};
  most = least = conversion.scratch_bytes();
  return true;
}

void GetPadMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& most, uint32_t& least) {
  least = 2 * kSide * kBlock;
  most = DivideUp(Count(shape), kSide) * least;
}

void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t scratchBytes,
                   uint32_t typeSize, Filled<tiling::PadTiling> result) {
  COMM_OPS_EXPECT(shape.GetDimNum() == 2 && IsHalfOrFloat(typeSize),
                  "a matrix of 2 or 4 bytes an element");
  auto plan = PlanHalves<tiling::PadTiling>(shape, scratchBytes, typeSize);
  plan.srcOriWidth = original.GetDim(1);
  plan.widthWithoutLastBlock = plan.srcWidth - kBlock / typeSize;
  plan.blocksPerRow = plan.srcWidth * typeSize / kBlock;
  plan.heightTiling = 255;
  plan.heightFractal = plan.srcHeight / plan.heightTiling;
  plan.heightFractalTail = plan.srcHeight % plan.heightTiling;
  plan.mainLoopOffset = plan.heightTiling * plan.srcWidth;
  plan.tailBlockOffset = plan.heightFractal * plan.mainLoopOffset + plan.widthWithoutLastBlock;
  if (const uint32_t at_once = plan.brcbTiling = plan.widthTiling) {
    plan.widthFractal = plan.srcWidth / at_once;
    plan.widthFractalTail = plan.srcWidth % at_once;
    plan.widthFractalTailAlingned = RoundUp(plan.widthFractalTail, kBlock / typeSize);
    plan.brcbFractal = Count(shape) / at_once;
    plan.brcbFractalTail = Count(shape) % at_once;
    plan.maxRepeatTimes = 254;
    plan.brcbTilingRepeatTimes = at_once / 8 / plan.maxRepeatTimes;
    plan.brcbTilingRepeatTimesTail = at_once / 8 % plan.maxRepeatTimes;
    plan.brcbFractalTailRepeatTimes = plan.brcbFractalTail / 8 / plan.maxRepeatTimes;
    plan.brcbFractalTailRepeatTimesTail = plan.brcbFractalTail / 8 % plan.maxRepeatTimes;
  }
  result.Set(plan);
}

void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape&, uint32_t,
                           uint32_t& most, uint32_t& least) {
  most = least = 0;
}

void UnPadTilingFunc(const ge::Shape& shape, uint32_t scratchBytes, uint32_t typeSize,
                     Filled<tiling::UnPadTiling> result) {
  COMM_OPS_EXPECT(shape.GetDimNum() == 2 && IsHalfOrFloat(typeSize),
                  "a matrix of 2 or 4 bytes an element");
  auto plan = PlanHalves<tiling::UnPadTiling>(shape, scratchBytes, typeSize);
  if (plan.widthTiling > 0) {
    plan.widthFractal = DivideUp(plan.srcWidth, plan.widthTiling);
    plan.widthFractalTail = plan.srcWidth - (plan.widthFractal - 1) * plan.widthTiling;
  }
  result.Set(plan);
}

bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, int32_t length, int32_t rows,
                          bool, bool hasIndices, TopKMode mode, bool isLargest, uint32_t,
                          uint32_t& most, uint32_t& least) {
  const uint32_t index = hasIndices ? 0 : sizeof(int32_t), negated = isLargest ? 0 : kFloat;
  most = least = mode == TopKMode::TOPK_NORMAL
                     ? length * (2 * kRecord + index)
                     : rows * length * (kRecord + index + negated) + kPatternBytes;
  return true;
}

bool TopKTilingFunc(const platform_ascendc::PlatformAscendC&, int32_t length, int32_t rows,
                    int32_t k, uint32_t typeSize, bool hasIndices, TopKMode mode, bool isLargest,
                    Filled<tiling::TopkTiling> result) {
  COMM_OPS_EXPECT(IsHalfOrFloat(typeSize), "half or float", false);
  tiling::TopkTiling plan;
  plan.allDataSize = rows * length;
  plan.kAlignFourBytes = RoundUp(k, kBlock / kFloat);
  if (mode == TopKMode::TOPK_NORMAL) {
    PlanLongRows(plan, length, k, typeSize, hasIndices);
  } else {
    PlanShortRows(plan, k, typeSize, hasIndices, isLargest);
  }
  plan.maskOffset = rows * (mode == TopKMode::TOPK_NORMAL ? RoundUp(k, kBlock / typeSize) : k);
  result.Set(plan);
  return true;
}

}  // namespace AscendC
