// Comparisons, which give one bit an element, and the instructions that choose by such bits.
#pragma once

#include "sim/vector_call.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };

struct GatherMaskParams {
  GatherMaskParams() {}
  GatherMaskParams(sim::Narrow8 blockStride, sim::Narrow16 repeats, sim::Narrow16 sourceStride,
                   sim::Narrow8 patternStride)
      : src0BlockStride(blockStride),
        repeatTimes(repeats),
        src0RepeatStride(sourceStride),
        src1RepeatStride(patternStride) {}

  sim::Field8 src0BlockStride{1};
  sim::Field16 repeatTimes{0};
  sim::Field16 src0RepeatStride{8};
  sim::Field8 src1RepeatStride{8};
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// In both, an absent `b` stands for `scalar`.
void compare(const Call& call, AscendC::CMPMODE mode, const Extent& extent, const View& bits,
             const Operand& a, const Operand& b, uint64_t scalar);
void select(const Call& call, AscendC::SELMODE mode, const Extent& extent, const Operand& target,
            const View& bits, const Operand& a, const Operand& b, uint64_t scalar);

// These use a register of 128 bits. For Select it holds the bits, or in mode 1 the scalar (`b` is
// then the bits), or in mode 2 the address of the bits.
void compare_to_register(const Call& call, AscendC::CMPMODE mode, const Extent& extent,
                         const Operand& a, const Operand& b);
void select_by_register(const Call& call, AscendC::SELMODE mode, const Count& repeats,
                        const Operand& target, const Operand& a, const Operand& b);
void set_compare_mask(const Call& call, const View& bits);
void get_compare_mask(const Call& call, const View& bits);

struct GatherShape {
  Count block_stride, repeats, repeat_stride, pattern_stride;
};

// Packs the chosen elements. An absent `bits` stands for `fixed_pattern`. In counter mode, the
// count is that of each repeat.
void gather_by_mask(const Call& call, const View& target, const View& source, const View& bits,
                    int fixed_pattern, const GatherShape& shape);
// How many that has packed.
uint64_t kept_count();

// CANN moves elements as words of the pattern's size, and leaves `mask` in the mask register.
template <class Word, class T>
uint64_t gather_words(Site site, const AscendC::LocalTensor<T>& dst,
                      const AscendC::LocalTensor<T>& src, const View& bits, int fixed_pattern,
                      bool counts, uint32_t mask, const AscendC::GatherMaskParams& shape) {
  const Call call = {"GatherMask", site};
  const uint64_t mask_words[2] = {mask, 0};
  set_mask_counts(call, counts);
  set_mask(mask_words);
  gather_by_mask(
      call, dst.template ReinterpretCast<Word>().view(),
      src.template ReinterpretCast<Word>().view(), bits, fixed_pattern,
      {shape.src0BlockStride, shape.repeatTimes, shape.src0RepeatStride, shape.src1RepeatStride});
  set_mask_counts(call, false);
  return kept_count();
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Compare, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);
  sim::compare({"Compare", site}, mode, sim::counted(count), dst.view(), src0, src1, 0);
}

template <class T, class U, bool kSetsMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, sim::Mask mask, sim::Narrow8 repeats, const BinaryRepeatParams& strides,
             sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Compare, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);
  sim::compare({"Compare", site}, mode, sim::repeated(kSetsMask, mask, repeats), dst.view(),
               {src0, strides.src0BlkStride, strides.src0RepStride},
               {src1, strides.src1BlkStride, strides.src1RepStride}, 0);
}

#define COMM_OPS_SIM_COMPARE_SCALAR(Name)                                                         \
  template <class T, class U>                                                                     \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Same<T> scalar,            \
            CMPMODE mode, uint32_t count, sim::Site site = sim::Site()) {                         \
    COMM_OPS_SIM_EXPECT(Name, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);            \
    sim::compare({#Name, site}, mode, sim::counted(count), dst.view(), src, {},                   \
                 sim::bits_of(scalar));                                                           \
  }                                                                                               \
  template <class T, class U, bool kSetsMask = true>                                              \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Same<T> scalar,            \
            CMPMODE mode, sim::Mask mask, sim::Narrow8 repeats, const UnaryRepeatParams& strides, \
            sim::Site site = sim::Site()) {                                                       \
    COMM_OPS_SIM_EXPECT(Name, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);            \
    sim::compare({#Name, site}, mode, sim::repeated(kSetsMask, mask, repeats), dst.view(),        \
                 {src, strides.srcBlkStride, strides.srcRepStride}, {}, sim::bits_of(scalar));    \
  }
COMM_OPS_SIM_COMPARE_SCALAR(CompareScalar)
COMM_OPS_SIM_COMPARE_SCALAR(Compares)
#undef COMM_OPS_SIM_COMPARE_SCALAR

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, uint32_t count,
            sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::counted(count), dst, bits.view(), src0, src1, 0);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            sim::Same<T> src1, SELMODE mode, uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::counted(count), dst, bits.view(), src0, {},
              sim::bits_of(src1));
}

// These two set the mask whatever their last template argument says, as in CANN.
template <class T, class U, bool = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, sim::Mask mask, sim::Narrow8 repeats,
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::repeated(true, mask, repeats),
              {dst, strides.dstBlkStride, strides.dstRepStride}, bits.view(),
              {src0, strides.src0BlkStride, strides.src0RepStride},
              {src1, strides.src1BlkStride, strides.src1RepStride}, 0);
}

template <class T, class U, bool = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            sim::Same<T> src1, SELMODE mode, sim::Mask mask, sim::Narrow8 repeats,
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::repeated(true, mask, repeats),
              {dst, strides.dstBlkStride, strides.dstRepStride}, bits.view(),
              {src0, strides.src0BlkStride, strides.src0RepStride}, {}, sim::bits_of(src1));
}

template <class T, bool kSetsMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, sim::Mask mask,
             const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Compare, T, sim::kHalfAndFloat);
  sim::compare_to_register({"Compare", site}, mode, sim::repeated(kSetsMask, mask, 1),
                           {src0, strides.src0BlkStride}, {src1, strides.src1BlkStride});
}

template <class T>
void GetCmpMask(const LocalTensor<T>& dst, sim::Site site = sim::Site()) {
  sim::get_compare_mask({"GetCmpMask", site}, dst.view());
}

template <class T>
void SetCmpMask(const LocalTensor<T>& src, sim::Site site = sim::Site()) {
  sim::set_compare_mask({"SetCmpMask", site}, src.view());
}

template <class T, SELMODE kMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            sim::Narrow8 repeats, const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  static_assert(kMode != SELMODE::VSEL_TENSOR_SCALAR_MODE, "this Select takes two tensors");
  COMM_OPS_SIM_EXPECT(Select, T, sim::kHalfAndFloat, sim::kTypes16And32);
  sim::select_by_register({"Select", site}, kMode, repeats,
                          {dst, strides.dstBlkStride, strides.dstRepStride},
                          {src0, strides.src0BlkStride, strides.src0RepStride},
                          {src1, strides.src1BlkStride, strides.src1RepStride});
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            sim::Narrow8 repeats, const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Select, T, sim::kHalfAndFloat, sim::kTypes16And32);
  sim::select_by_register({"Select", site}, SELMODE::VSEL_TENSOR_SCALAR_MODE, repeats,
                          {dst, strides.dstBlkStride, strides.dstRepStride},
                          {src0, strides.src0BlkStride, strides.src0RepStride}, bits);
}

template <class T, class U, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern,
                bool counts, uint32_t mask, const GatherMaskParams& shape, uint64_t& kept,
                sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(GatherMask, U, sim::kTypes<uint16_t, uint32_t>, sim::kTypes<uint8_t>);
  kept = sim::gather_words<U>(site, dst, src, pattern.view(), 0, counts, mask, shape);
}

template <class T, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counts,
                uint32_t mask, const GatherMaskParams& shape, uint64_t& kept,
                sim::Site site = sim::Site()) {
  using Word = std::conditional_t<sim::kIsA5 || sizeof(T) == 2, T, uint32_t>;
  kept = sim::gather_words<Word>(site, dst, src, {}, pattern, counts, mask, shape);
}

}  // namespace AscendC
