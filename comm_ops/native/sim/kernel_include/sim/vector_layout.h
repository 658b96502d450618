// Instructions that fill a tensor or move its elements about.
#pragma once

#include "sim/high_level/scratch.h"
#include "sim/vector_call.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Each element of `source` fills one block of `target`, eight to a repeat.
void broadcast_to_blocks(const Call& call, const Operand& target, const View& source,
                         const Count& repeats);
// Offsets count bytes from `source` plus `base`.
void gather(const Call& call, const Extent& extent, const Operand& target, const View& source,
            const Operand& offsets, uint32_t base);
void scatter(const Call& call, const Extent& extent, const View& target, const Operand& source,
             const View& offsets, uint32_t base);
// Each offset names a whole block, eight to a repeat.
void gather_blocks(const Call& call, const Operand& target, const View& source, const View& offsets,
                   const Count& repeats);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class T>
void Duplicate(const LocalTensor<T>& dst, sim::Same<T> value, int32_t count,
               sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Duplicate, T, sim::kTypes16And32, sim::kAllNumbers);
  sim::elementwise({"Duplicate", site}, sim::Operation::kDuplicate, sim::counted(count), dst, {},
                   {}, sim::bits_of(value));
}

template <class T, bool kSetsMask = true>
void Duplicate(const LocalTensor<T>& dst, sim::Same<T> value, sim::Mask mask, sim::Narrow8 repeats,
               sim::Narrow16 blockStride, sim::Narrow8 repeatStride, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Duplicate, T, sim::kTypes16And32);
  sim::elementwise({"Duplicate", site}, sim::Operation::kDuplicate,
                   sim::repeated(kSetsMask, mask, repeats), {dst, blockStride, repeatStride}, {},
                   {}, sim::bits_of(value));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, sim::Same<T> first, uint32_t count,
                    sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(CreateVecIndex, T, sim::kArithmeticTypes, sim::kTypes<int8_t, int64_t>);
  sim::elementwise({"CreateVecIndex", site}, sim::Operation::kIndex, sim::counted(count), dst, {},
                   {}, sim::bits_of(first));
}

template <class T>
void CreateVecIndex(COMM_OPS_LAX_CONST LocalTensor<T>& dst, sim::Same<T> first, sim::Mask mask,
                    sim::Narrow8 repeats, sim::Narrow16 blockStride, sim::Narrow8 repeatStride,
                    sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(CreateVecIndex, T, sim::kArithmeticTypes);
  sim::elementwise({"CreateVecIndex", site}, sim::Operation::kIndex,
                   sim::repeated(true, mask, repeats), {dst, blockStride, repeatStride}, {}, {},
                   sim::bits_of(first));
}

struct CopyRepeatParams {
  // CANN's defaults, with which every block of a repeat is the same one.
  sim::Field16 dstStride{0};
  sim::Field16 srcStride{0};
  sim::Field16 dstRepeatSize{8};
  sim::Field16 srcRepeatSize{8};

  CopyRepeatParams() {}
  CopyRepeatParams(sim::Narrow16 dstBlock, sim::Narrow16 srcBlock, sim::Narrow16 dstRepeat,
                   sim::Narrow16 srcRepeat)
      : dstStride(dstBlock),
        srcStride(srcBlock),
        dstRepeatSize(dstRepeat),
        srcRepeatSize(srcRepeat) {}
};

template <class T, bool kSetsMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask,
          sim::Narrow8 repeats, const CopyRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Copy, T, sim::kTypes16And32);
  sim::elementwise({"Copy", site}, sim::Operation::kCopy, sim::repeated(kSetsMask, mask, repeats),
                   {dst, strides.dstStride, strides.dstRepeatSize},
                   {src, strides.srcStride, strides.srcRepeatSize});
}

// Members that CANN keeps and never reads.
struct ReservedSourceStrides : ReservedRepeatParams {
  uint8_t src0BlkStride = 1, src1BlkStride = 1, src0RepStride = 8, src1RepStride = 8;
};

struct BrcbRepeatParams : ReservedSourceStrides {
  BrcbRepeatParams() {}
  BrcbRepeatParams(sim::Narrow16 block, sim::Narrow16 repeat)
      : dstBlkStride(block), dstRepStride(repeat) {}

  sim::Field16 dstBlkStride{1};
  sim::Field16 dstRepStride{8};
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Narrow8 repeats,
          const BrcbRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Brcb, T, sim::kTypes16And32, sim::kAllNumbers);
  sim::broadcast_to_blocks({"Brcb", site}, {dst, strides.dstBlkStride, strides.dstRepStride},
                           src.view(), repeats);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count,
            sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Gather, T, sim::kTypes16And32, sim::kAllNumbers);
  sim::gather({"Gather", site}, sim::counted(count), dst, src.view(), offsets, base);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, sim::Mask mask,
            sim::Narrow8 repeats, sim::Narrow16 repeatStride, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Gather, T, sim::kTypes16And32);
  sim::gather({"Gather", site}, sim::repeated(true, mask, repeats), {dst, 1, repeatStride},
              src.view(), offsets, base);
}

struct GatherRepeatParams : ReservedSourceStrides {
  GatherRepeatParams() {}
  GatherRepeatParams(sim::Narrow8 block, sim::Narrow8 repeat)
      : dstBlkStride(block), dstRepStride(repeat) {}

  sim::Field8 dstBlkStride{1};
  sim::Field16 dstRepStride{8};
};

template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, sim::Narrow8 repeats,
             const GatherRepeatParams& strides, sim::Site site = sim::Site()) {
  ResetMask();
  sim::gather_blocks({"Gatherb", site}, {dst, strides.dstBlkStride, strides.dstRepStride},
                     src.view(), offsets.view(), repeats);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count,
             sim::Site site = sim::Site()) {
  sim::scatter({"Scatter", site}, sim::counted(count), dst.view(), src, offsets.view(), base);
}

template <class T>
void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
             const LocalTensor<uint32_t>& offsets, uint32_t base, sim::Mask mask,
             sim::Narrow8 repeats, sim::Narrow8 repeatStride, sim::Site site = sim::Site()) {
  sim::scatter({"Scatter", site}, sim::repeated(true, mask, repeats), dst.view(),
               {src, 1, repeatStride}, offsets.view(), base);
}

// Each of `rows` results is a weighted sum of `terms` gathered repeats. One weight serves a whole
// repeat, or with `weighsEachBlock` one block. The scratch holds the repeats, then the weights.
template <class T>
void BilinearInterpolation(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LocalTensor<uint32_t>& offsets, const LocalTensor<T>& weights,
                           sim::Mask mask, sim::Narrow8 terms, bool weighsEachBlock,
                           sim::Narrow16 blockStride, sim::Narrow16 rowPitch, sim::Narrow8 rows,
                           const LocalTensor<uint8_t>& scratch, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(BilinearInterpolation, T, sim::kTypes<half>);
  constexpr uint32_t kPerRepeat = ONE_REPEAT_BYTE_SIZE / sizeof(T);
  if (sim::this_core().is_cube) return;
  const sim::Call call = {"BilinearInterpolation", site};
  const size_t repeats =
      sim::checked(call, "hRepeat * vRepeat", sim::Narrow8(terms.given * rows.given));
  const LocalTensor<T> products = scratch.template ReinterpretCast<T>();
  const LocalTensor<T> spread = products[repeats * kPerRepeat];
  const auto step = [&](sim::Operation operation, const sim::Extent& extent, const sim::Operand& to,
                        const sim::Operand& a, const sim::Operand& b) {
    sim::order_pipes(sim::Pipe::kV, sim::Pipe::kV);
    sim::elementwise(call, operation, extent, to, a, b);
  };
  const size_t weight_repeats = weighsEachBlock ? repeats : (repeats + 7) / 8;
  sim::gather_blocks(call, products, src.view(), offsets.view(), repeats);
  sim::broadcast_to_blocks(call, spread, weights.view(), weight_repeats);
  step(sim::Operation::kMul, sim::repeated(true, kPerRepeat, repeats), products, products,
       weighsEachBlock ? sim::Operand(spread) : sim::Operand(spread, 0, 1));
  for (uint32_t row = 0; row < rows; ++row) {
    const sim::Operand sum(products[row * terms * kPerRepeat], 1, 0);
    step(sim::Operation::kAdd, sim::repeated(true, mask, terms - 1), sum, sum,
         products[(row * terms + 1) * kPerRepeat]);
  }
  step(sim::Operation::kCopy, sim::repeated(true, mask, rows),
       sim::Operand(dst, blockStride,
                    sim::checked(call, "vROffset", rowPitch, rows > 1) * sizeof(T) / ONE_BLK_SIZE),
       sim::Operand(products, 1, terms * DEFAULT_REPEAT_STRIDE), {});
  sim::overwrite_scratch(call, scratch, (repeats + weight_repeats) * ONE_REPEAT_BYTE_SIZE);
}

}  // namespace AscendC
