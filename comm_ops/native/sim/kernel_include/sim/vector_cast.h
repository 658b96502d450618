// Cast, and the instructions that compute or scale and then convert.
#pragma once

#include "sim/constants.h"
#include "sim/vector_call.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

void cast(const Call& call, AscendC::RoundMode mode, const Extent& extent, const Operand& target,
          const Operand& source);
void cast_scalar(AscendC::RoundMode mode, void* target, ElementType to, const void* source,
                 ElementType from);
// `operation` is kMul, kAddRelu or kSubRelu. Results go to the nearest value of the target's type.
void compute_and_cast(const Call& call, Operation operation, const Extent& extent,
                      const Operand& target, const Operand& a, const Operand& b);
// From int16 to 8 bits. Each block of the source fills half a block of the target.
void quantize_to_half_blocks(const Call& call, const Extent& extent, const Operand& target,
                             const Operand& source, bool scales_each_lane, bool fills_second_half);
// The bits of a half, the settings of one lane, or the address of those of 16 lanes.
void set_dequantize_register(uint64_t value);

constexpr uint64_t lane_settings(uint32_t scale_bits, int16_t offset, bool is_signed) {
  return scale_bits | (offset & uint64_t{0x1ff}) << 37 | uint64_t{is_signed} << 46;
}

template <class To, class From>
constexpr bool can_cast() {
  if (kElementsPerUnit<To> == 2) return chip_takes<From>(kTypes<Half>);
  if (kElementsPerUnit<From> == 2) return chip_takes<To>(kTypes<Half>);
  if (kIsA5) return chip_takes<To>(kAllNumbers) && chip_takes<From>(kAllNumbers);
  switch (element_type_of<From>) {
    case ElementType::kHalf:
      return chip_takes<To>(kTypes<float, int32_t, int16_t, int8_t, uint8_t>);
    case ElementType::kFloat:
      return chip_takes<To>(kTypes<float, Half, Bfloat16, int64_t, int32_t, int16_t>);
    case ElementType::kBfloat16:
    case ElementType::kInt64:
      return chip_takes<To>(kTypes<float, int32_t>);
    case ElementType::kInt8:
    case ElementType::kUint8:
      return chip_takes<To>(kTypes<Half>);
    case ElementType::kInt16:
      // CANN compiles the casts to 8 bits, which stop the kernel if they are reached.
      return chip_takes<To>(kHalfAndFloat | kTypes<int8_t, uint8_t>);
    case ElementType::kInt32:
      return chip_takes<To>(kTypes<float, Half, int64_t, int16_t>);
    default:
      return false;
  }
}

template <class To, class From>
constexpr bool kNarrowsAfterRelu =
    kTypes<To> == (std::is_same_v<From, float> ? kTypes<Half> : kTypes<int8_t>) &&
    chip_takes<From>(kTypes<Half, float, int16_t>);
template <class To, class From>
constexpr bool kNarrowsProduct =
    std::is_same_v<From, Half> && chip_takes<To>(kTypes<int8_t, uint8_t>);
template <class To, class From>
constexpr bool kDequantizes = std::is_same_v<From, int32_t> && std::is_same_v<To, Half>;

template <class To, class From>
void cast_dequantized(const Call& call, const Extent& extent, const Operand& target,
                      const Operand& source, bool scales_each_lane, bool fills_second_half) {
  if constexpr (kDequantizes<To, From>) {
    cast(call, AscendC::RoundMode::CAST_RINT, extent, target, source);
  } else {
    static_assert(std::is_same_v<From, int16_t> && sizeof(To) == 1,
                  "CastDeq goes from int32_t to half, or from int16_t to 8 bits");
    quantize_to_half_blocks(call, extent, target, source, scales_each_lane, fills_second_half);
  }
}

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class To, class From, bool kSetsMask = true>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, sim::Mask mask,
          sim::Narrow8 repeats, const UnaryRepeatParams& strides, sim::Site site = sim::Site()) {
  static_assert(sim::can_cast<To, From>(), "this SoC has no Cast between these two types");
  sim::cast({"Cast", site}, mode, sim::repeated(kSetsMask, mask, repeats),
            {dst, strides.dstBlkStride, strides.dstRepStride},
            {src, strides.srcBlkStride, strides.srcRepStride});
}

template <class To, class From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, uint32_t count,
          sim::Site site = sim::Site()) {
  static_assert(sim::can_cast<To, From>(), "this SoC has no Cast between these two types");
  sim::cast({"Cast", site}, mode, sim::counted(count), dst, src);
}

#define COMM_OPS_SIM_COMPUTE_AND_CAST(Name, operation, takes)                                 \
  template <class To, class From>                                                             \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src0,                        \
            const LocalTensor<From>& src1, uint32_t count, sim::Site site = sim::Site()) {    \
    static_assert(sim::takes<To, From>, #Name " does not take this pair of types");           \
    sim::compute_and_cast({#Name, site}, sim::Operation::operation, sim::counted(count), dst, \
                          src0, src1);                                                        \
  }                                                                                           \
  template <class To, class From, bool kSetsMask = true>                                      \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src0,                        \
            const LocalTensor<From>& src1, sim::Mask mask, sim::Narrow8 repeats,              \
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {                \
    static_assert(sim::takes<To, From>, #Name " does not take this pair of types");           \
    sim::compute_and_cast({#Name, site}, sim::Operation::operation,                           \
                          sim::repeated(kSetsMask, mask, repeats),                            \
                          {dst, strides.dstBlkStride, strides.dstRepStride},                  \
                          {src0, strides.src0BlkStride, strides.src0RepStride},               \
                          {src1, strides.src1BlkStride, strides.src1RepStride});              \
  }
COMM_OPS_SIM_COMPUTE_AND_CAST(AddReluCast, kAddRelu, kNarrowsAfterRelu)
COMM_OPS_SIM_COMPUTE_AND_CAST(SubReluCast, kSubRelu, kNarrowsAfterRelu)
COMM_OPS_SIM_COMPUTE_AND_CAST(MulCast, kMul, kNarrowsProduct)
COMM_OPS_SIM_COMPUTE_AND_CAST(AddDeqRelu, kAddRelu, kDequantizes)
#undef COMM_OPS_SIM_COMPUTE_AND_CAST

template <bool kSetsMask>
void AddDeqRelu(const LocalTensor<half>& dst, const LocalTensor<int32_t>& src0,
                const LocalTensor<int32_t>& src1, sim::Mask mask, sim::Narrow8 repeats,
                const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {
  AddDeqRelu<half, int32_t, kSetsMask>(dst, src0, src1, mask, repeats, strides, site);
}

#define COMM_OPS_SIM_CAST_DEQUANTIZED(Name)                                                        \
  template <class To, class From, bool kScalesEachLane = true, bool kFillsSecondHalf = true>       \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src, uint32_t count,              \
            sim::Site site = sim::Site()) {                                                        \
    sim::cast_dequantized<To, From>({#Name, site}, sim::counted(count), dst, src, kScalesEachLane, \
                                    kFillsSecondHalf);                                             \
  }                                                                                                \
  template <class To, class From, bool kSetsMask = true, bool kScalesEachLane = true,              \
            bool kFillsSecondHalf = true>                                                          \
  void Name(const LocalTensor<To>& dst, const LocalTensor<From>& src, sim::Mask mask,              \
            sim::Narrow8 repeats, const UnaryRepeatParams& strides,                                \
            sim::Site site = sim::Site()) {                                                        \
    sim::cast_dequantized<To, From>({#Name, site}, sim::repeated(kSetsMask, mask, repeats),        \
                                    {dst, strides.dstBlkStride, strides.dstRepStride},             \
                                    {src, strides.srcBlkStride, strides.srcRepStride},             \
                                    kScalesEachLane, kFillsSecondHalf);                            \
  }
COMM_OPS_SIM_CAST_DEQUANTIZED(CastDeq)
COMM_OPS_SIM_CAST_DEQUANTIZED(CastDequant)
#undef COMM_OPS_SIM_CAST_DEQUANTIZED

struct VdeqInfo {
  VdeqInfo() {}
  VdeqInfo(const float* scales, const int16_t* offsets, const bool* areSigned) {
    __builtin_memcpy(vdeqScale, scales, sizeof vdeqScale);
    __builtin_memcpy(vdeqOffset, offsets, sizeof vdeqOffset);
    __builtin_memcpy(vdeqSignMode, areSigned, sizeof vdeqSignMode);
  }

  float vdeqScale[VDEQ_TENSOR_SIZE] = {};
  int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
  bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};
};

// Scales each conversion from int32_t to half.
inline void SetDeqScale(half scale) { sim::set_dequantize_register(scale.bits); }

inline void SetDeqScale(float scale, int16_t offset, bool isSigned) {
  sim::set_dequantize_register(sim::lane_settings(sim::bits_of(scale), offset, isSigned));
}

template <class T>
void SetDeqScale(const LocalTensor<T>& table, const VdeqInfo& lanes, sim::Site site = sim::Site()) {
  for (int lane = 0; lane < VDEQ_TENSOR_SIZE; ++lane) {
    const uint64_t settings = sim::lane_settings(sim::bits_of(lanes.vdeqScale[lane]),
                                                 lanes.vdeqOffset[lane], lanes.vdeqSignMode[lane]);
    table.SetValue(lane, settings, site);
  }
  sim::set_dequantize_register(reinterpret_cast<uint64_t>(table.view().data));
}

}  // namespace AscendC
