// Scratch sizes of the element-wise high-level calls.
#include "host/scratch_arithmetic.h"
#include "tiling/high_level/scratch_sizes.h"

namespace AscendC {

using namespace scratch;

namespace {

// The least is enough for one repeat at a time.
void SizeByCopies(uint32_t copies, uint32_t source_bytes, uint32_t& most, uint32_t& least) {
  least = copies * kRepeat;
  most = copies * std::max(source_bytes, kRepeat);
}

}  // namespace

#define FACTOR(Name, halves, floats)                                                          \
  void Get##Name##TmpBufferFactorSize(uint32_t typeSize, uint32_t& copies, uint32_t& extra) { \
    copies = typeSize == kFloat ? floats : halves;                                            \
    extra = 0;                                                                                \
  }
#define SIZES(Name, halves, floats, reusing)                                                      \
  void Get##Name##MaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,    \
                                uint32_t& most, uint32_t& least) {                                \
    const uint32_t for_floats = isReuseSource ? reusing : floats;                                 \
    SizeByCopies(typeSize == kFloat ? for_floats : halves, Count(shape) * typeSize, most, least); \
  }
#define BOTH(Name, halves, floats, reusing) \
  FACTOR(Name, halves, floats) SIZES(Name, halves, floats, reusing)

// clang-format off
COMM_OPS_SCRATCH_COPIES(BOTH)
// For these, CANN's two functions do not agree.
FACTOR(Axpy, 4, 1) SIZES(Axpy, 4, 0, 0)
FACTOR(Lgamma, 13, 8) SIZES(Lgamma, 26, 8, 7)
FACTOR(Acosh, 2, 1) FACTOR(Clamp, 1, 1) FACTOR(Exp, 8, 3) FACTOR(Log2, 2, 0) FACTOR(Mean, 1, 1)
FACTOR(SwiGLU, 6, 0)
#undef BOTH
#undef SIZES
#undef FACTOR

void GetAcoshMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool, uint32_t& most,
                           uint32_t& least) {
  // clang-format on
  const uint32_t copies = typeSize == kFloat ? 1 : 2;
  least = copies * kRepeat;
  most = std::max(copies * Count(shape), kRepeat) * typeSize;
}

void GetClampMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool, uint32_t& most,
                           uint32_t& least) {
  least = kRepeat / (typeSize == kFloat ? kFloat : kHalf);
  most = std::max(Count(shape), least);
}

void GetLog2MaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool, uint32_t& most,
                          uint32_t& least) {
  SizeByCopies(typeSize == kHalf, Count(shape) * kFloat, most, least);
}

bool GetExpMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                         uint32_t& most, uint32_t& least) {
  SizeByCopies(typeSize == kFloat ? 3 - isReuseSource : 4, Count(shape) * kFloat, most, least);
  return true;
}

void GetReGluMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool, uint32_t& most,
                           uint32_t& least) {
  SizeByCopies(6, Count(shape) * typeSize, most, least);
  if (typeSize == kFloat) most = least = kRepeat;
}

void GetSwiGLUMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                            uint32_t& least, bool) {
  SizeByCopies(typeSize == kFloat ? 0 : 6, Count(shape) * typeSize, most, least);
}

void GetSiluTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
  most = least = 0;
}

void GetSwishTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) {
  most = least = 0;
}

uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 3 * kRepeat; }

uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t) {
  return 3 * std::max(Count(shape) * kFloat, kRepeat);
}

void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, uint32_t& most,
                          uint32_t& least) {
  most = GetGeluMaxTmpSize(shape, typeSize);
  least = GetGeluMinTmpSize(shape, typeSize);
}

void GetRoundMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& shape,
                           uint32_t typeSize, bool, uint32_t& most, uint32_t& least) {
  SizeByCopies(typeSize != kFloat, Count(shape) * typeSize, most, least);
}

void GetRoundTmpBufferFactorSize(const platform_ascendc::PlatformAscendC&, uint32_t typeSize,
                                 uint32_t& copies, uint32_t& extra) {
  copies = typeSize != kFloat;
  extra = 0;
}

void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool exponentIsTensor, bool isInteger,
                                 uint32_t typeSize, uint32_t& copies, uint32_t& extra) {
  const bool has_scalar = !baseIsTensor || !exponentIsTensor;
  copies = isInteger ? 6 + has_scalar : typeSize == kFloat ? 4 + has_scalar : 14;
  extra = isInteger ? 0 : kRepeat;
}

void GetPowerMaxMinTmpSize(const ge::Shape& bases, const ge::Shape& exponents, bool isInteger,
                           uint32_t typeSize, bool, uint32_t& most, uint32_t& least) {
  const auto is_tensor = [](const ge::Shape& shape) {
    return shape.GetDimNum() != 1 || shape.GetDim(0) != 1;
  };
  uint32_t copies, extra;
  GetPowerTmpBufferFactorSize(is_tensor(bases), is_tensor(exponents), isInteger, typeSize, copies,
                              extra);
  const uint32_t smallest = typeSize == kFloat ? kRepeat : kRepeat / 2;
  least = copies * smallest + extra;
  most =
      copies * std::max(Count(is_tensor(bases) ? bases : exponents) * typeSize, smallest) + extra;
}

void GetReduceXorSumMaxMinTmpSize(const ge::Shape& shape, uint32_t typeSize, bool isReuseSource,
                                  uint32_t& most, uint32_t& least) {
  SizeByCopies(3 - isReuseSource, Count(shape) * typeSize, most, least);
  least = most;
}

}  // namespace AscendC
