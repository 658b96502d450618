// Instructions that fill a tensor or move its elements about.
#pragma once

#include "sim/vector_call.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Each element of `source` fills one block of `target`, eight to a repeat.
void broadcast_to_blocks(const Call& call, const Operand& target, const View& source, int repeats);
// Offsets count bytes from `source` plus `base`.
void gather(const Call& call, const Extent& extent, const Operand& target, const View& source,
            const Operand& offsets, uint32_t base);
void transpose_16x16(const Call& call, const View& target, const View& source);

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
void Duplicate(const LocalTensor<T>& dst, sim::Same<T> value, sim::Mask mask, uint8_t repeats,
               uint16_t blockStride, uint8_t repeatStride, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Duplicate, T, sim::kTypes16And32);
  sim::elementwise({"Duplicate", site}, sim::Operation::kDuplicate,
                   sim::repeated(kSetsMask, mask, repeats), {dst, blockStride, repeatStride}, {},
                   {}, sim::bits_of(value));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, sim::Same<T> first, uint32_t count,
                    sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(CreateVecIndex, T, sim::kArithmeticTypes, sim::kTypes<int8_t, int64_t>);
  sim::elementwise({"CreateVecIndex", site}, sim::Operation::kIndex, sim::counted(count), dst, {},
                   {}, sim::bits_of(first));
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, sim::Same<T> first, sim::Mask mask, uint8_t repeats,
                    uint16_t blockStride, uint8_t repeatStride, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(CreateVecIndex, T, sim::kArithmeticTypes);
  sim::elementwise({"CreateVecIndex", site}, sim::Operation::kIndex,
                   sim::repeated(true, mask, repeats), {dst, blockStride, repeatStride}, {}, {},
                   sim::bits_of(first));
}

struct CopyRepeatParams {
  uint16_t dstStride = 1;
  uint16_t srcStride = 1;
  uint16_t dstRepeatSize = 8;
  uint16_t srcRepeatSize = 8;

  CopyRepeatParams() {}
  CopyRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat)
      : dstStride(dstBlock),
        srcStride(srcBlock),
        dstRepeatSize(dstRepeat),
        srcRepeatSize(srcRepeat) {}
};

template <class T, bool kSetsMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, uint8_t repeats,
          const CopyRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Copy, T, sim::kTypes16And32);
  sim::elementwise({"Copy", site}, sim::Operation::kCopy, sim::repeated(kSetsMask, mask, repeats),
                   {dst, strides.dstStride, strides.dstRepeatSize},
                   {src, strides.srcStride, strides.srcRepeatSize});
}

struct BrcbRepeatParams {
  BrcbRepeatParams() {}
  BrcbRepeatParams(uint16_t block, uint16_t repeat) : dstBlkStride(block), dstRepStride(repeat) {}

  uint16_t dstBlkStride = 1;
  uint16_t dstRepStride = 8;
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats,
          const BrcbRepeatParams& strides, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Brcb, T, sim::kTypes16And32, sim::kAllNumbers);
  sim::broadcast_to_blocks({"Brcb", site}, {dst, strides.dstBlkStride, strides.dstRepStride},
                           src.view(), repeats);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count,
            sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Gather, T, sim::kTypes16And32, sim::kAllNumbers);
  sim::gather({"Gather", site}, sim::counted(count), dst, src.view(), offsets, base);
}

template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& offsets, uint32_t base, sim::Mask mask, uint8_t repeats,
            uint16_t repeatStride, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Gather, T, sim::kTypes16And32);
  sim::gather({"Gather", site}, sim::repeated(true, mask, repeats), {dst, 1, repeatStride},
              src.view(), offsets, base);
}

template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Transpose, T, sim::kTypes<half, int16_t, uint16_t>);
  sim::transpose_16x16({"Transpose", site}, dst.view(), src.view());
}

}  // namespace AscendC
