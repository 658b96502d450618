// How a vector instruction is described to the library: operands, strides, mask and repeats.
#pragma once

#include "sim/copy.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Which elements of a 256-byte repeat take part: the first few, or those with their bit set.
struct Mask {
  template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
  Mask(T first) : first(static_cast<uint64_t>(first)) {}
  Mask(const uint64_t* bits) : bits(bits) {}

  uint64_t first = 0;
  const uint64_t* bits = nullptr;
};

struct Extent {
  enum Kind : uint8_t { kCount, kMask, kMaskRegister };

  Kind kind;
  Mask mask;  // for kCount, `first` is the count
  int32_t repeats;
};

inline Extent counted(int64_t count) { return {Extent::kCount, count, 0}; }
inline Extent repeated(bool sets_mask, const Mask& mask, int32_t repeats) {
  return {sets_mask ? Extent::kMask : Extent::kMaskRegister, mask, repeats};
}

// Strides count 32-byte blocks. They are ignored for kCount.
struct Operand {
  Operand() = default;
  template <class T>
  Operand(const AscendC::LocalTensor<T>& tensor, uint32_t block_stride = 1,
          uint32_t repeat_stride = 8)
      : view(tensor.view()), block_stride(block_stride), repeat_stride(repeat_stride) {}

  bool present() const { return view.element_bytes != 0; }

  View view;
  uint32_t block_stride = 1;
  uint32_t repeat_stride = 8;
};

enum class Operation : uint8_t {
  // Of a and b, where b may be a scalar.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kAddRelu,
  kSubRelu,
  kLeakyRelu,
  kSwish,
  kPower,
  kPowerOfScalar,
  kFmod,
  // These read the destination too.
  kMulAddDst,
  kFusedMulAdd,
  kFusedMulAddRelu,
  // Of a alone.
  kAbs,
  kNeg,
  kNot,
  kRelu,
  kExp,
  kLn,
  kReciprocal,
  kSqrt,
  kRsqrt,
  kLog2,
  kLog10,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kErfc,
  kSigmoid,
  kGelu,
  kFloor,
  kCeil,
  kRound,
  kTrunc,
  kFrac,
  kSign,
  // These keep the bits.
  kCopy,
  kDuplicate,
  // The scalar plus the element's index.
  kIndex,
};

// An absent `b` stands for `scalar`, which has the type of `a`, or without `a` that of `target`.
void elementwise(const Call& call, Operation operation, const Extent& extent, const Operand& target,
                 const Operand& a, const Operand& b = {}, uint64_t scalar = 0);
void cast(const Call& call, AscendC::RoundMode mode, const Extent& extent, const Operand& target,
          const Operand& source);
void cast_scalar(AscendC::RoundMode mode, void* target, ElementType to, const void* source,
                 ElementType from);

void set_mask_counts(bool counts);
void set_mask(const Mask& mask);
void set_dequantize_scale(float scale);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint64_t FULL_MASK = ~uint64_t{0};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

struct UnaryRepeatParams {
  UnaryRepeatParams() {}
  UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat)
      : dstBlkStride(dstBlock),
        srcBlkStride(srcBlock),
        dstRepStride(dstRepeat),
        srcRepStride(srcRepeat) {}

  uint16_t dstBlkStride = 1;
  uint16_t srcBlkStride = 1;
  uint8_t dstRepStride = 8;
  uint8_t srcRepStride = 8;
};

struct BinaryRepeatParams {
  BinaryRepeatParams() {}
  BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat,
                     uint8_t src0Repeat, uint8_t src1Repeat)
      : dstBlkStride(dstBlock),
        src0BlkStride(src0Block),
        src1BlkStride(src1Block),
        dstRepStride(dstRepeat),
        src0RepStride(src0Repeat),
        src1RepStride(src1Repeat) {}

  uint8_t dstBlkStride = 1;
  uint8_t src0BlkStride = 1;
  uint8_t src1BlkStride = 1;
  uint8_t dstRepStride = 8;
  uint8_t src0RepStride = 8;
  uint8_t src1RepStride = 8;
};

inline void SetMaskCount() { sim::set_mask_counts(true); }
inline void SetMaskNorm() { sim::set_mask_counts(false); }

template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  const uint64_t bits[2] = {low, high};
  sim::set_mask(bits);
}

template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(int32_t count) {
  sim::set_mask(count);
}

inline void ResetMask() { SetVectorMask<half>(FULL_MASK, FULL_MASK); }

// CANN's internal spelling of the same, which some operators call.
struct AscendCUtils {
  template <class T, bool kSetsMask = true>
  static void SetMask(uint64_t high, uint64_t low) {
    if (kSetsMask) SetVectorMask<T>(high, low);
  }
  // Sets the first `count` bits, even in counter mode.
  template <class T, bool kSetsMask = true>
  static void SetMask(int32_t count) {
    const auto bits = [](int32_t n) { return n <= 0 ? 0 : n >= 64 ? FULL_MASK : (1ul << n) - 1; };
    SetMask<T, kSetsMask>(bits(count - 64), bits(count));
  }
  template <class T>
  static void SetMaskCount() {
    AscendC::SetMaskCount();
  }
  template <class T>
  static void SetMaskNorm() {
    AscendC::SetMaskNorm();
  }
  static void ResetMask() { AscendC::ResetMask(); }
};

}  // namespace AscendC
