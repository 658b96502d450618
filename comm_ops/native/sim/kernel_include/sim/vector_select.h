// Comparisons, which give one bit an element, and the instructions that choose by such bits.
#pragma once

#include "sim/vector_call.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct GatherMaskParams {
  GatherMaskParams() {}
  GatherMaskParams(uint8_t blockStride, uint16_t repeats, uint16_t sourceStride,
                   uint8_t patternStride)
      : src0BlockStride(blockStride),
        repeatTimes(repeats),
        src0RepeatStride(sourceStride),
        src1RepeatStride(patternStride) {}

  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0;
  uint16_t src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// In both, an absent `b` stands for `scalar`.
void compare(const Call& call, AscendC::CMPMODE mode, const Extent& extent, const View& bits,
             const Operand& a, const Operand& b, uint64_t scalar);
void select(const Call& call, AscendC::SELMODE mode, const Extent& extent, const Operand& target,
            const View& bits, const Operand& a, const Operand& b, uint64_t scalar);
// Packs the chosen elements and returns their number. An absent `bits` stands for `fixed_pattern`;
// a `count` of 0 for whole repeats.
uint64_t gather_by_mask(const Call& call, const View& target, const View& source, const View& bits,
                        int fixed_pattern, uint32_t count, const AscendC::GatherMaskParams& shape);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Compare, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);
  sim::compare({"Compare", site}, mode, sim::counted(count), dst.view(), src0, src1, 0);
}

template <class T, class U, bool kSetsMask = true>
void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
             CMPMODE mode, sim::Mask mask, uint8_t repeats, const BinaryRepeatParams& strides,
             sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Compare, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);
  sim::compare({"Compare", site}, mode, sim::repeated(kSetsMask, mask, repeats), dst.view(),
               {src0, strides.src0BlkStride, strides.src0RepStride},
               {src1, strides.src1BlkStride, strides.src1RepStride}, 0);
}

#define COMM_OPS_SIM_COMPARE_SCALAR(Name)                                                      \
  template <class T, class U>                                                                  \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Same<T> scalar,         \
            CMPMODE mode, uint32_t count, sim::Site site = sim::Site()) {                      \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);        \
    sim::compare({#Name, site}, mode, sim::counted(count), dst.view(), src, {},                \
                 sim::bits_of(scalar));                                                        \
  }                                                                                            \
  template <class T, class U, bool kSetsMask = true>                                           \
  void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, sim::Same<T> scalar,         \
            CMPMODE mode, sim::Mask mask, uint8_t repeats, const UnaryRepeatParams& strides,   \
            sim::Site site = sim::Site()) {                                                    \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kTypes<half, float, int32_t>, sim::kAllNumbers);        \
    sim::compare({#Name, site}, mode, sim::repeated(kSetsMask, mask, repeats), dst.view(),     \
                 {src, strides.srcBlkStride, strides.srcRepStride}, {}, sim::bits_of(scalar)); \
  }
COMM_OPS_SIM_COMPARE_SCALAR(CompareScalar)
COMM_OPS_SIM_COMPARE_SCALAR(Compares)
#undef COMM_OPS_SIM_COMPARE_SCALAR

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, uint32_t count,
            sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::counted(count), dst, bits.view(), src0, src1, 0);
}

template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            sim::Same<T> src1, SELMODE mode, uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::counted(count), dst, bits.view(), src0, {},
              sim::bits_of(src1));
}

template <class T, class U, bool kSetsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            const LocalTensor<T>& src1, SELMODE mode, sim::Mask mask, uint8_t repeats,
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::repeated(kSetsMask, mask, repeats),
              {dst, strides.dstBlkStride, strides.dstRepStride}, bits.view(),
              {src0, strides.src0BlkStride, strides.src0RepStride},
              {src1, strides.src1BlkStride, strides.src1RepStride}, 0);
}

template <class T, class U, bool kSetsMask = true>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0,
            sim::Same<T> src1, SELMODE mode, sim::Mask mask, uint8_t repeats,
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Select, T, sim::kHalfAndFloat, sim::kAllNumbers);
  sim::select({"Select", site}, mode, sim::repeated(kSetsMask, mask, repeats),
              {dst, strides.dstBlkStride, strides.dstRepStride}, bits.view(),
              {src0, strides.src0BlkStride, strides.src0RepStride}, {}, sim::bits_of(src1));
}

template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern,
                bool counts, uint32_t mask, const GatherMaskParams& shape, uint64_t& kept,
                sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(GatherMask, T, sim::kTypes16And32);
  kept = sim::gather_by_mask({"GatherMask", site}, dst.view(), src.view(), pattern.view(), 0,
                             counts ? mask : 0, shape);
}

template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool counts,
                uint32_t mask, const GatherMaskParams& shape, uint64_t& kept,
                sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(GatherMask, T, sim::kTypes16And32);
  kept = sim::gather_by_mask({"GatherMask", site}, dst.view(), src.view(), {}, pattern,
                             counts ? mask : 0, shape);
}

}  // namespace AscendC
