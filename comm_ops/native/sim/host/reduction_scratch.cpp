// Scratch sizes of the reductions, Broadcast and Sort.
#include "host/scratch_arithmetic.h"
#include "tiling/high_level/scratch_sizes.h"

namespace AscendC {

using namespace scratch;

namespace {

enum class Folding { kSum, kMean, kProd, kMax, kMin, kAny, kAll };

// The largest power of two that is at most `count`. With `is_halved`, one below `count`.
uint32_t FoldPoint(uint32_t count, bool is_halved) {
  const uint32_t power = count == 0 ? 1 : 1u << (31 - __builtin_clz(count));
  return power == count && is_halved ? power / 2 : power;
}

uint32_t FoldingBytes(Folding folding, uint32_t rows, uint32_t columns, ge::DataType type,
                      bool along_rows, bool reuses_source) {
  const bool is_sum = folding == Folding::kSum || folding == Folding::kMean;
  const bool is_wide = is_sum || type == ge::DT_FLOAT || type == ge::DT_INT32;
  const uint32_t row_bytes = columns * (is_wide ? kFloat : type == ge::DT_FLOAT16 ? kHalf : 1);
  if (!along_rows)
    return reuses_source ? 0 : FoldPoint(rows, rows > 1) * RoundUp(row_bytes, kBlock);

  if (folding >= Folding::kAny && type == ge::DT_UINT8) {
    return RoundUp(columns, kBlock) * kHalf + rows * kBlock;
  }
  const uint32_t folded_bytes = FoldPoint(columns, rows > 1) * kFloat;
  if (folding == Folding::kProd) {
    return kRepeat + (reuses_source ? 0 : std::max(folded_bytes, kBlock) + rows * kBlock);
  }
  if (reuses_source || row_bytes <= (is_sum ? kRepeat : kBlock)) return 0;
  return rows * (is_sum ? folded_bytes : row_bytes < kRepeat ? kBlock : kRepeat);
}

}  // namespace

#define REDUCTION(Name)                                                                   \
  void GetReduce##Name##MaxMinTmpSize(const ge::Shape& shape, ge::DataType type,          \
                                      ReducePattern pattern, bool, bool isReuseSource,    \
                                      uint32_t& most, uint32_t& least) {                  \
    COMM_OPS_EXPECT(shape.GetDimNum() == 2 && pattern <= ReducePattern::RA,               \
                    "a matrix, and the pattern AR or RA");                                \
    most = least = FoldingBytes(Folding::k##Name, shape.GetDim(0), shape.GetDim(1), type, \
                                pattern == ReducePattern::AR, isReuseSource);             \
  }
COMM_OPS_PATTERN_REDUCTIONS(REDUCTION)
#undef REDUCTION

void GetSumMaxMinTmpSize(uint32_t n, uint32_t typeSize, bool, uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsHalfOrFloat(typeSize), "half or float");
  most = least = RoundUp(DivideUp(n * typeSize, kRepeat) * typeSize, kBlock);
}

// CANN counts one byte for each partial sum, so for long rows its Mean overruns this size.
void GetMeanMaxMinTmpSize(uint32_t n, uint32_t typeSize, uint32_t accumulatorSize, bool,
                          uint32_t& most, uint32_t& least) {
  COMM_OPS_EXPECT(IsHalfOrFloat(typeSize), "half or float");
  const bool widens = typeSize == kHalf && accumulatorSize == kFloat;
  const uint32_t repeats = DivideUp(n * (widens ? kFloat : typeSize), kRepeat);
  most = least = RoundUp(repeats, kBlock) + (widens ? RoundUp(n, kBlock / kHalf) * kFloat : 0);
}

void GetCumSumMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isLastAxis, bool,
                            uint32_t& most, uint32_t& least) {
  const int64_t rows = shape.GetDim(0), columns = shape.GetDim(1);
  COMM_OPS_EXPECT(shape.GetDimNum() == 2 && IsHalfOrFloat(typeSize) && columns > 0 &&
                      columns * typeSize % kBlock == 0,
                  "a matrix of half or float with rows of whole blocks");
  const bool is_half = typeSize == kHalf;
  if (!isLastAxis) {
    most = least = is_half ? rows * columns * kFloat : 0;
    return;
  }
  constexpr uint32_t kRowsAtOnce = 16;
  const uint32_t bytes_per_row = (is_half ? 3 : 2) * columns * typeSize;
  least = kRowsAtOnce * bytes_per_row;
  most = RoundUp(rows, kRowsAtOnce) * bytes_per_row;
}

void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& source,
                               const ge::Shape& target, uint32_t typeSize, bool, uint32_t& most,
                               uint32_t& least) {
  COMM_OPS_EXPECT(typeSize > 0 && source.GetDimNum() == target.GetDimNum(),
                  "a type, and two shapes with as many dimensions");
  const uint32_t copies =
      typeSize == 1 ? (RoundUp(Count(source), 16) + RoundUp(Count(target), 16)) * kHalf : 0;
  const bool is_trivial = Count(source) == Count(target) || Count(source) == 1;
  if (is_trivial || source.GetDim(1) != 1) {
    most = least = is_trivial && typeSize != 1 ? 0 : copies + kBlock;
    return;
  }
  const uint32_t size = std::max(typeSize, kHalf);
  const uint32_t rows = target.GetDim(0), row_bytes = target.GetDim(1) * size;
  const uint32_t padded_row = row_bytes % kBlock == 0 ? 0 : RoundUp(row_bytes, kBlock);
  least = copies + kBlock / size * (kBlock + padded_row);
  most = copies + RoundUp(rows, 8) * kBlock + rows * padded_row;
}

void GetArangeMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }
void GetArithProgressionMaxMinTmpSize(uint32_t& most, uint32_t& least) { most = least = 0; }

uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) {
  return 0;
}

uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count,
                        uint32_t typeSize) {
  return count * typeSize * (typeSize == kFloat ? 2 : 4);  // records of 8 bytes
}

}  // namespace AscendC
