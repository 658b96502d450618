// Scratch sizes of the quantisation calls, DropOut and Select.
#include "host/scratch_arithmetic.h"
#include "tiling/high_level/scratch_sizes.h"

namespace AscendC {

using namespace scratch;

namespace {

// For a scale of each channel, and a result in bfloat16.
uint32_t AntiQuantBytes(const ge::Shape& shape, const ge::Shape& scales, bool is_transposed) {
  return is_transposed ? 80 * Count(scales) * kFloat
                       : 2 * Count(scales) * kFloat + shape.GetDim(0) * kRepeat;
}

uint32_t SelectBytes(const ge::Shape& first, const ge::Shape& second, const ge::Shape& mask,
                     uint32_t mask_size, bool reuses_mask, uint32_t most_at_once) {
  const ge::Shape& source = first.GetDimNum() == 0 || Count(first) == 1 ? second : first;
  const int64_t mask_row = mask.GetDim(mask.GetDimNum() - 1);
  const bool is_squeezed = mask_row != source.GetDim(source.GetDimNum() - 1) && mask_row > 1;
  const uint32_t widened = RoundUp(std::min(Count(source), most_at_once), kBlock) * kHalf;
  return std::max(widened, 2 * kRepeat) + 2 * kRepeat +
         (is_squeezed && !reuses_mask ? RoundUp(Count(source) * mask_size, kBlock) : 0);
}

}  // namespace

void GetAscendQuantMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& most,
                                 uint32_t& least) {
  least = 2 * kRepeat;
  most = std::max(RoundUp(Count(shape) * kHalf, kBlock), least);
}

void GetAscendQuantTmpBufferFactorSize(uint32_t& copies, uint32_t& extra) {
  copies = 2;
  extra = 0;
}

void GetAscendDequantMaxMinTmpSize(const ge::Shape& shape, uint32_t, uint32_t& most,
                                   uint32_t& least) {
  COMM_OPS_EXPECT(shape.GetDimNum() == 1 || shape.GetDimNum() == 2, "one or two dimensions");
  const uint32_t row_bytes = shape.GetDims().back() * kFloat;
  const uint32_t for_scales = row_bytes + kBlock + kRepeat;
  least = for_scales + row_bytes;
  most = for_scales + Count(shape) * kFloat;
}

// Here CANN counts `extra` in floats.
void GetAscendDequantTmpBufferFactorSize(const ge::Shape& shape, uint32_t& copies,
                                         uint32_t& extra) {
  copies = extra = 0;
  COMM_OPS_EXPECT(shape.GetDimNum() == 1 || shape.GetDimNum() == 2, "one or two dimensions");
  copies = shape.GetDimNum() == 1 ? 2 : 1;
  extra = (kBlock + kRepeat) / kFloat + (shape.GetDimNum() == 1 ? 0 : shape.GetDim(1));
}

uint32_t GetAscendAntiQuantMaxTmpSize(COMM_OPS_ANTIQUANT_PARAMETERS) {
  if (result == ge::DT_FLOAT16) return 0;
  return Count(scales) <= 1 ? Count(shape) * kFloat : AntiQuantBytes(shape, scales, isTranspose);
}

uint32_t GetAscendAntiQuantMinTmpSize(COMM_OPS_ANTIQUANT_PARAMETERS) {
  if (result == ge::DT_FLOAT16) return 0;
  return Count(scales) <= 1 ? 4 * kRepeat : AntiQuantBytes(shape, scales, isTranspose);
}

void GetAscendAntiQuantMaxMinTmpSize(COMM_OPS_ANTIQUANT_PARAMETERS, uint32_t& most,
                                     uint32_t& least) {
  most = GetAscendAntiQuantMaxTmpSize(shape, scales, isTranspose, ge::DT_INT8, result);
  least = GetAscendAntiQuantMinTmpSize(shape, scales, isTranspose, ge::DT_INT8, result);
}

void GetAscendAntiQuantTmpBufferFactorSize(COMM_OPS_ANTIQUANT_PARAMETERS, uint32_t& copies,
                                           uint32_t& extra) {
  copies = result != ge::DT_FLOAT16 && Count(scales) <= 1;
  extra = result == ge::DT_FLOAT16 || copies ? 0 : AntiQuantBytes(shape, scales, isTranspose);
}

uint32_t GetDropOutMinTmpSize(const ge::Shape&, uint32_t, bool) { return 2 * kRepeat; }

uint32_t GetDropOutMaxTmpSize(const ge::Shape& shape, uint32_t, bool) {
  return 2 * std::max(Count(shape) * kFloat, kRepeat);
}

void GetDropOutMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                             uint32_t& most, uint32_t& least) {
  most = GetDropOutMaxTmpSize(shape, typeSize, isReuseSource);
  least = GetDropOutMinTmpSize(shape, typeSize, isReuseSource);
}

#define SELECT(Name)                                                                           \
  uint32_t Get##Name##MaxTmpSize(COMM_OPS_SELECT_PARAMETERS) {                                 \
    return SelectBytes(first, second, mask, maskSize, isReuseMask, INT32_MAX);                 \
  }                                                                                            \
  uint32_t Get##Name##MinTmpSize(COMM_OPS_SELECT_PARAMETERS) {                                 \
    return SelectBytes(first, second, mask, maskSize, isReuseMask, 4096);                      \
  }                                                                                            \
  void Get##Name##MaxMinTmpSize(COMM_OPS_SELECT_PARAMETERS, uint32_t& most, uint32_t& least) { \
    most = Get##Name##MaxTmpSize(first, second, 0, mask, maskSize, isReuseMask);               \
    least = Get##Name##MinTmpSize(first, second, 0, mask, maskSize, isReuseMask);              \
  }
SELECT(Select)
SELECT(SelectWithBytesMask)
#undef SELECT

}  // namespace AscendC
