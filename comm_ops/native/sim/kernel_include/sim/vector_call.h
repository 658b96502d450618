// How a vector instruction is described to the library: operands, strides, mask and repeats.
#pragma once

#include "sim/copy.h"
#include "sim/sync.h"
#include "sim/traits.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Which elements of a 256-byte repeat take part: the first few, or those with their bit set.
struct Mask {
  template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
  Mask(T first) : first(static_cast<uint64_t>(first)) {}
  template <class T>
  Mask(const Field<T>& first) : first(first.value) {}
  Mask(const uint64_t* bits) : bits(bits) {}

  uint64_t first = 0;
  const uint64_t* bits = nullptr;
};

struct Extent {
  enum Kind : uint8_t { kCount, kMask, kMaskRegister };

  Kind kind;
  Mask mask;  // for kCount, `first` is the count
  Count repeats;
};

inline Extent counted(int64_t count) { return {Extent::kCount, count, 0}; }
inline Extent repeated(bool sets_mask, const Mask& mask, const Count& repeats) {
  return {sets_mask ? Extent::kMask : Extent::kMaskRegister, mask, repeats};
}

// Stops the kernel. For a call that CANN compiles with any type, though the chip takes only some.
void refuse_type(const Call& call, ElementType type);
// It needs the caller's `site`.
#define COMM_OPS_SIM_EXPECT(api, T, ...)                      \
  if constexpr (!::comm_ops::sim::chip_takes<T>(__VA_ARGS__)) \
  ::comm_ops::sim::refuse_type({#api, site}, ::comm_ops::sim::element_type_of<T>)

template <class T>
View ub_view(const T* data) {
  return view_of(const_cast<T*>(data));
}
template <class T>
View ub_view(uint64_t address) {
  return view_of(reinterpret_cast<T*>(address));
}

// Strides count 32-byte blocks. They are ignored for kCount.
struct Operand {
  Operand() = default;
  template <class T>
  Operand(const AscendC::LocalTensor<T>& tensor, const Count& block_stride = 1,
          const Count& repeat_stride = 8)
      : view(tensor.view()), block_stride(block_stride), repeat_stride(repeat_stride) {}
  template <class T>
  Operand(const T* data, const Count& block_stride = 1, const Count& repeat_stride = 8)
      : view(ub_view(data)), block_stride(block_stride), repeat_stride(repeat_stride) {}

  bool present() const { return view.element_bytes != 0; }

  View view;
  Count block_stride = 1;
  Count repeat_stride = 8;
};

// core/element_operations.cpp says what each computes.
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
  kShiftLeft,
  kShiftRight,
  kShiftRightRounded,
  kAddRelu,
  kSubRelu,
  kLeakyRelu,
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
  // These keep the bits.
  kCopy,
  kDuplicate,
  // The scalar plus the element's index.
  kIndex,
};

// An absent `b` stands for `scalar`, which has the type of `a`, or without `a` that of `target`.
void elementwise(const Call& call, Operation operation, const Extent& extent, const Operand& target,
                 const Operand& a, const Operand& b = {}, uint64_t scalar = 0);

template <class T>
constexpr Operation right_shift(bool rounds) {
  return rounds && std::is_signed_v<T> ? Operation::kShiftRightRounded : Operation::kShiftRight;
}

void set_mask_counts(const Call& call, bool counts);
// As a call that takes a mask does. CANN's own calls leave theirs behind.
void set_mask(const Mask& mask);
// As SetVectorMask does. The kernel has to reset this one.
void set_lasting_mask(const Call& call, const Mask& mask);
uint64_t control_register();
void set_control_register(const Call& call, uint64_t bits);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint64_t FULL_MASK = ~uint64_t{0};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

// Members that CANN keeps and never reads.
struct ReservedRepeatParams {
  uint32_t blockNumber = DEFAULT_BLK_NUM;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;
};

struct UnaryRepeatParams : ReservedRepeatParams {
  UnaryRepeatParams() {}
  UnaryRepeatParams(sim::Narrow16 dstBlock, sim::Narrow16 srcBlock, sim::Narrow8 dstRepeat,
                    sim::Narrow8 srcRepeat)
      : dstBlkStride(dstBlock),
        srcBlkStride(srcBlock),
        dstRepStride(dstRepeat),
        srcRepStride(srcRepeat) {}
  UnaryRepeatParams(sim::Narrow16 dstBlock, sim::Narrow16 srcBlock, sim::Narrow8 dstRepeat,
                    sim::Narrow8 srcRepeat, bool half)
      : UnaryRepeatParams(dstBlock, srcBlock, dstRepeat, srcRepeat) {
    halfBlock = half;
  }

  bool halfBlock = false;  // CANN does not read it
  sim::Field16 dstBlkStride{1};
  sim::Field16 srcBlkStride{1};
  sim::Field8 dstRepStride{8};
  sim::Field8 srcRepStride{8};
};

struct BinaryRepeatParams : ReservedRepeatParams {
  BinaryRepeatParams() {}
  BinaryRepeatParams(sim::Narrow8 dstBlock, sim::Narrow8 src0Block, sim::Narrow8 src1Block,
                     sim::Narrow8 dstRepeat, sim::Narrow8 src0Repeat, sim::Narrow8 src1Repeat)
      : dstBlkStride(dstBlock),
        src0BlkStride(src0Block),
        src1BlkStride(src1Block),
        dstRepStride(dstRepeat),
        src0RepStride(src0Repeat),
        src1RepStride(src1Repeat) {}

  sim::Field8 dstBlkStride{1};
  sim::Field8 src0BlkStride{1};
  sim::Field8 src1BlkStride{1};
  sim::Field8 dstRepStride{8};
  sim::Field8 src0RepStride{8};
  sim::Field8 src1RepStride{8};
};

inline void SetMaskCount(sim::Site site = sim::Site()) {
  sim::set_mask_counts({"SetMaskCount", site}, true);
}
inline void SetMaskNorm() { sim::set_mask_counts({"SetMaskNorm", sim::Site()}, false); }

template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, sim::Site site = sim::Site()) {
  const uint64_t bits[2] = {low, high};
  sim::set_lasting_mask({"SetVectorMask", site}, bits);
}

// As in CANN, kMode alone says what `count` means, whichever mode the core is in.
template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(int32_t count, sim::Site site = sim::Site()) {
  if (kMode == MaskMode::COUNTER) return SetVectorMask<T>(0, count, site);
  sim::set_lasting_mask({"SetVectorMask", site}, count);
}

inline void ResetMask() { SetVectorMask<half>(FULL_MASK, FULL_MASK); }

template <int8_t kFirst, int8_t kLast>
int64_t GetCtrlSpr() {
  static_assert(sim::kIsA5 || (kFirst == 48 && kLast == 48), "this SoC offers only bit 48");
  return sim::control_register() >> kFirst & FULL_MASK >> (63 - kLast + kFirst);
}

template <int8_t kFirst, int8_t kLast>
void SetCtrlSpr(int64_t value, sim::Site site = sim::Site()) {
  const uint64_t others = sim::control_register() ^ GetCtrlSpr<kFirst, kLast>() << kFirst;
  sim::set_control_register({"SetCtrlSpr", site}, others | value << kFirst);
}

enum class SaturationMode : uint8_t { FLOAT = 48, CAST = 59 };  // the bit that turns each off

template <SaturationMode kMode>
bool GetSaturationFlag() {
  return (sim::control_register() >> static_cast<int>(kMode) & 1) == 0;
}

template <SaturationMode kMode>
void SetSaturationFlag(bool saturates, sim::Site site = sim::Site()) {
  const uint64_t change = uint64_t{GetSaturationFlag<kMode>() != saturates}
                          << static_cast<int>(kMode);
  sim::set_control_register({"SetSaturationFlag", site}, sim::control_register() ^ change);
}

inline void InitSocState() { sim::reset_modes(); }

// CANN's internal spelling of the same, which some operators call.
struct AscendCUtils {
  template <class T, bool kSetsMask = true>
  static void SetMask(uint64_t high, uint64_t low, sim::Site site = sim::Site()) {
    if (kSetsMask) SetVectorMask<T>(high, low, site);
  }
  // Sets the first `count` bits, even in counter mode.
  template <class T, bool kSetsMask = true>
  static void SetMask(int32_t count, sim::Site site = sim::Site()) {
    if (kSetsMask) SetVectorMask<T>(count, site);
  }
  template <class T>
  static void SetMaskCount(sim::Site site = sim::Site()) {
    AscendC::SetMaskCount(site);
  }
  template <class T>
  static void SetMaskNorm() {
    AscendC::SetMaskNorm();
  }
  template <bool kSetsMask = true>
  static void ResetMask() {
    if (kSetsMask) AscendC::ResetMask();
  }
  static void SetOverflow(uint64_t keepsInfinities, sim::Site site = sim::Site()) {
    SetSaturationFlag<SaturationMode::FLOAT>(keepsInfinities != 1, site);
  }
  template <class T>
  static T* GetTemporaryBufferAddr(int32_t offset, int32_t) {
    return reinterpret_cast<T*>(get_imm(offset));
  }
  template <class T>
  static void FreeTemporaryBuffer(T*) {}
  static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
  static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
  static constexpr int32_t GetC0Count(int32_t elementBytes) { return GetC0Size() / elementBytes; }
  static constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }
};

}  // namespace AscendC
