#include "host/scratch_arithmetic.h"
#include "kernel_tiling/softmax_rounds.h"
#include "tiling/high_level/softmax.h"

namespace AscendC {

using namespace scratch;
namespace softmax = comm_ops::softmax;

namespace {

// With how many floats of scratch each form takes for a row.
struct SoftmaxRows {
  SoftmaxRows(const ge::Shape& shape, uint32_t sum_size) {
    COMM_OPS_EXPECT(shape.GetShapeSize() > 0 && IsHalfOrFloat(sum_size),
                    "a shape with elements, of half or float");
    length = shape.GetDims().back();
    count = Count(shape) / length;
    width = kBlock / sum_size;
  }

  uint32_t Plain() const { return width + length + softmax::kFloatsInRepeat; }
  uint32_t Flash(bool is_update) const { return is_update ? 4 * width + 2 * length : Plain(); }
  uint32_t FlashV2(uint32_t type_size, bool is_basic) const {
    const uint32_t for_long_rows = is_basic && length == 1024 ? softmax::kFloatsInRepeat : 0;
    return softmax::flash_floats(length, width, type_size == kHalf, is_basic) + for_long_rows;
  }
  uint32_t FlashV3() const { return Plain() + 4 * width + length; }
  uint32_t Gradient(uint32_t type_size, bool is_front) const {
    return Plain() + (type_size == kHalf ? width + 2 * length : is_front ? 0 : width);
  }

  uint32_t Least(uint32_t floats) const { return count == 0 ? 0 : floats * kFloat; }
  uint32_t Most(uint32_t floats) const { return count * floats * kFloat; }

  template <class Tiling = tiling::SoftMaxTiling>
  Tiling Plan(uint32_t floats, uint32_t scratch_bytes) const {
    const uint32_t at_once = softmax::rows_at_once(scratch_bytes / kFloat / floats, count);
    return softmax::in_rounds<Tiling>(count, length, width,
                                      softmax::even_rounds(at_once, count, length));
  }

  uint32_t count = 0;
  uint32_t length = 0;
  uint32_t width = 0;
};

bool SuitsBasicBlock(uint32_t length, uint32_t tail, uint32_t type_size) {
  return type_size != 0 && tail == 0 && length >= kRepeat / type_size && length < 2048 &&
         length % softmax::kFloatsInRepeat == 0;
}

}  // namespace

// `floats` is an expression of `rows`, `typeSize` and the parameters that follow it.
#define SIZES(Name, floats, ...)                                                           \
  uint32_t Get##Name##MaxTmpSize(const ge::Shape& shape, uint32_t typeSize, __VA_ARGS__) { \
    const SoftmaxRows rows(shape, typeSize);                                               \
    return rows.Most(floats);                                                              \
  }                                                                                        \
  uint32_t Get##Name##MinTmpSize(const ge::Shape& shape, uint32_t typeSize, __VA_ARGS__) { \
    const SoftmaxRows rows(shape, typeSize);                                               \
    return rows.Least(floats);                                                             \
  }
SIZES(SoftMax, rows.Plain(), bool)
SIZES(LogSoftMax, rows.Plain(), bool)
SIZES(SoftMaxFlash, rows.Flash(isUpdate), bool isUpdate, bool)
SIZES(SoftMaxGrad, rows.Gradient(typeSize, isFront), bool isFront, bool)
#undef SIZES

void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                       FilledSoftMaxTiling result) {
  const SoftmaxRows rows(shape, typeSize);
  result.Set(rows.Plan(rows.Plain(), scratchBytes));
}

void LogSoftMaxTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                          comm_ops::host::Filled<tiling::LogSoftMaxTiling> result) {
  const SoftmaxRows rows(shape, typeSize);
  result.Set(rows.Plan<tiling::LogSoftMaxTiling>(rows.Plain(), scratchBytes));
}

void SoftMaxFlashTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                            FilledSoftMaxTiling result, bool isUpdate) {
  const SoftmaxRows rows(shape, typeSize);
  COMM_OPS_EXPECT(rows.count > 0, "rows");
  result.Set(rows.Plan(rows.Flash(isUpdate), scratchBytes));
}

void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t scratchBytes,
                           FilledSoftMaxTiling result, bool isFront) {
  const SoftmaxRows rows(shape, typeSize);
  result.Set(rows.Plan(rows.Gradient(typeSize, isFront), scratchBytes));
}

uint32_t GetSoftMaxFlashV2MaxTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                                     bool, bool isBasicBlock, bool) {
  SoftmaxRows rows(shape, sumSize);
  const bool is_basic = isBasicBlock && softmax::is_basic_block(rows.count, rows.length);
  while (is_basic && rows.count * rows.length >= 256 * softmax::kFloatsInRepeat) rows.count /= 2;
  return rows.Most(rows.FlashV2(typeSize, is_basic));
}

uint32_t GetSoftMaxFlashV2MinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                                     bool, bool isBasicBlock, bool isUnspread) {
  COMM_OPS_EXPECT(IsHalfOrFloat(typeSize), "half or float", 0);
  const SoftmaxRows rows(shape, sumSize);
  const bool is_basic = isBasicBlock && rows.length % softmax::kFloatsInRepeat == 0;
  const uint32_t fewest = isUnspread ? std::min(kBlock / typeSize, rows.count) : is_basic ? 8 : 1;
  return fewest * rows.Least(rows.FlashV2(typeSize, is_basic));
}

void SoftMaxFlashV2TilingFunc(const ge::Shape& shape, uint32_t typeSize, uint32_t sumSize,
                              uint32_t scratchBytes, FilledSoftMaxTiling result, bool,
                              bool isBasicBlock, bool isUnspread) {
  const SoftmaxRows rows(shape, sumSize);
  const bool is_basic = isBasicBlock && softmax::is_basic_block(rows.count, rows.length);
  uint32_t fitting = std::min(scratchBytes / kFloat / rows.FlashV2(typeSize, is_basic), rows.count);
  if (is_basic) fitting = softmax::even_rounds(fitting, rows.count, rows.length);
  const uint32_t unit = isUnspread && typeSize == kHalf ? 16 : 8;
  result.Set(softmax::in_rounds(rows.count, rows.length, rows.width,
                                softmax::rows_at_once(fitting, rows.count, unit)));
}

void GetSoftMaxFlashV3MaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t sumSize,
                                    uint32_t& most, uint32_t& least, bool, bool) {
  const SoftmaxRows rows(shape, sumSize);
  most = rows.Most(rows.FlashV3());
  least = rows.Least(rows.FlashV3());
}

void SoftMaxFlashV3TilingFunc(const ge::Shape& shape, uint32_t, uint32_t sumSize,
                              uint32_t scratchBytes, FilledSoftMaxTiling result, bool, bool) {
  const SoftmaxRows rows(shape, sumSize);
  const uint32_t fitting = scratchBytes / kFloat / rows.FlashV3();
  result.Set(softmax::in_rounds(rows.count, rows.length, rows.width,
                                softmax::rows_at_once(fitting, rows.count)));
}

bool IsBasicBlockInSoftMax(const optiling::SoftMaxTiling& plan, uint32_t typeSize) {
  return SuitsBasicBlock(plan.get_srcK(), plan.get_tailM(), typeSize);
}

bool IsBasicBlockInSoftMax(const tiling::SoftMaxTiling& plan, uint32_t typeSize) {
  return SuitsBasicBlock(plan.srcK, plan.tailM, typeSize);
}

}  // namespace AscendC
