// Element-wise instructions, each in its counted form and its mask-and-repeat form.
// The last arguments of each macro are the types that A2 and A3 take, then those that A5 adds.
#pragma once

#include "sim/vector_call.h"

namespace comm_ops::sim {

template <class To, class From>
constexpr bool can_cast() {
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
      return chip_takes<To>(kHalfAndFloat);
    case ElementType::kInt32:
      return chip_takes<To>(kTypes<float, Half, int64_t, int16_t>);
    default:
      return false;
  }
}

}  // namespace comm_ops::sim

namespace AscendC {

#define COMM_OPS_SIM_UNARY(Name, operation, ...)                                                   \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count,                   \
            sim::Site site = sim::Site()) {                                                        \
    COMM_OPS_SIM_REQUIRE(Name, T, __VA_ARGS__);                                                    \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, src);     \
  }                                                                                                \
  template <class T, bool kSetsMask = true>                                                        \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask, uint8_t repeats, \
            const UnaryRepeatParams& strides, sim::Site site = sim::Site()) {                      \
    COMM_OPS_SIM_REQUIRE(Name, T, __VA_ARGS__);                                                    \
    sim::elementwise({#Name, site}, sim::Operation::operation,                                     \
                     sim::repeated(kSetsMask, mask, repeats),                                      \
                     {dst, strides.dstBlkStride, strides.dstRepStride},                            \
                     {src, strides.srcBlkStride, strides.srcRepStride});                           \
  }

// `Source` is T, or U where the sources may be narrower than the destination.
#define COMM_OPS_SIM_BINARY_OF(Parameters, Source, Name, operation, ...)                       \
  template <Parameters>                                                                        \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,                        \
            const LocalTensor<Source>& src1, int32_t count, sim::Site site = sim::Site()) {    \
    COMM_OPS_SIM_REQUIRE(Name, Source, __VA_ARGS__);                                           \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, src0, \
                     src1);                                                                    \
  }                                                                                            \
  template <Parameters, bool kSetsMask = true>                                                 \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,                        \
            const LocalTensor<Source>& src1, sim::Mask mask, uint8_t repeats,                  \
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {                 \
    COMM_OPS_SIM_REQUIRE(Name, Source, __VA_ARGS__);                                           \
    sim::elementwise({#Name, site}, sim::Operation::operation,                                 \
                     sim::repeated(kSetsMask, mask, repeats),                                  \
                     {dst, strides.dstBlkStride, strides.dstRepStride},                        \
                     {src0, strides.src0BlkStride, strides.src0RepStride},                     \
                     {src1, strides.src1BlkStride, strides.src1RepStride});                    \
  }

#define COMM_OPS_SIM_WITH_SCALAR_OF(Parameters, Source, Name, operation, ...)                      \
  template <Parameters, bool kSetsMask = true>                                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, sim::Same<Source> scalar,   \
            int32_t count, sim::Site site = sim::Site()) {                                         \
    COMM_OPS_SIM_REQUIRE(Name, Source, __VA_ARGS__);                                               \
    sim::elementwise({#Name, site}, sim::Operation::operation,                                     \
                     kSetsMask ? sim::counted(count) : sim::repeated(false, 0, 1), dst, src, {},   \
                     sim::bits_of(scalar));                                                        \
  }                                                                                                \
  template <Parameters, bool kSetsMask = true>                                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src, sim::Same<Source> scalar,   \
            sim::Mask mask, uint8_t repeats, const UnaryRepeatParams& strides,                     \
            sim::Site site = sim::Site()) {                                                        \
    COMM_OPS_SIM_REQUIRE(Name, Source, __VA_ARGS__);                                               \
    sim::elementwise({#Name, site}, sim::Operation::operation,                                     \
                     sim::repeated(kSetsMask, mask, repeats),                                      \
                     {dst, strides.dstBlkStride, strides.dstRepStride},                            \
                     {src, strides.srcBlkStride, strides.srcRepStride}, {}, sim::bits_of(scalar)); \
  }

#define COMM_OPS_SIM_TWO_TYPES class T, class U
#define COMM_OPS_SIM_BINARY(...) COMM_OPS_SIM_BINARY_OF(class T, T, __VA_ARGS__)
#define COMM_OPS_SIM_WITH_SCALAR(...) COMM_OPS_SIM_WITH_SCALAR_OF(class T, T, __VA_ARGS__)

// clang-format off
COMM_OPS_SIM_UNARY(Abs, kAbs, sim::kHalfAndFloat, sim::kTypes<int8_t, int16_t, int32_t, int64_t>)
COMM_OPS_SIM_UNARY(Neg, kNeg, 0, sim::kArithmeticTypes | sim::kTypes<int8_t, int64_t>)
COMM_OPS_SIM_UNARY(Not, kNot, sim::kTypes<int16_t, uint16_t>, sim::kIntegers)
COMM_OPS_SIM_UNARY(Relu, kRelu, sim::kTypes<half, float, int32_t>, sim::kTypes<int64_t>)
COMM_OPS_SIM_UNARY(Exp, kExp, sim::kHalfAndFloat)
COMM_OPS_SIM_UNARY(Ln, kLn, sim::kHalfAndFloat)
COMM_OPS_SIM_UNARY(Reciprocal, kReciprocal, sim::kHalfAndFloat)
COMM_OPS_SIM_UNARY(Sqrt, kSqrt, sim::kHalfAndFloat)
COMM_OPS_SIM_UNARY(Rsqrt, kRsqrt, sim::kHalfAndFloat)

COMM_OPS_SIM_BINARY(Add, kAdd, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_BINARY(Sub, kSub, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_BINARY(Mul, kMul, sim::kArithmeticTypes, sim::kAllNumbers & ~sim::kTypes<int8_t, uint8_t>)
COMM_OPS_SIM_BINARY(Div, kDiv, sim::kHalfAndFloat, sim::kIntegers & ~sim::kTypes<int8_t, uint8_t>)
COMM_OPS_SIM_BINARY(Max, kMax, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_BINARY(Min, kMin, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_BINARY(And, kAnd, sim::kTypes<int16_t, uint16_t>, sim::kIntegers)
COMM_OPS_SIM_BINARY(Or, kOr, sim::kTypes<int16_t, uint16_t>, sim::kIntegers)
COMM_OPS_SIM_BINARY(AddRelu, kAddRelu, sim::kTypes<half, float, int16_t>)
COMM_OPS_SIM_BINARY(SubRelu, kSubRelu, sim::kTypes<half, float, int16_t>)
COMM_OPS_SIM_BINARY(FusedMulAdd, kFusedMulAdd, sim::kHalfAndFloat, sim::kTypes<bfloat16_t>)
COMM_OPS_SIM_BINARY(FusedMulAddRelu, kFusedMulAddRelu, sim::kHalfAndFloat)
COMM_OPS_SIM_BINARY(MulAddRelu, kFusedMulAddRelu, sim::kHalfAndFloat)
COMM_OPS_SIM_BINARY_OF(COMM_OPS_SIM_TWO_TYPES, U, MulAddDst, kMulAddDst, sim::kHalfAndFloat)

COMM_OPS_SIM_WITH_SCALAR(Adds, kAdd, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_WITH_SCALAR(Subs, kSub, 0, sim::kArithmeticTypes | sim::kTypes<bfloat16_t, int64_t, uint64_t>)
COMM_OPS_SIM_WITH_SCALAR(Muls, kMul, sim::kArithmeticTypes, sim::kTypes<bfloat16_t, int64_t, uint64_t>)
COMM_OPS_SIM_WITH_SCALAR(Divs, kDiv, 0, sim::kTypes<half, float, int64_t, uint64_t>)
COMM_OPS_SIM_WITH_SCALAR(Maxs, kMax, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_WITH_SCALAR(Mins, kMin, sim::kArithmeticTypes, sim::kAllNumbers)
COMM_OPS_SIM_WITH_SCALAR(ShiftLeft, kShiftLeft, sim::kIntegers16And32, sim::kIntegers)
COMM_OPS_SIM_WITH_SCALAR(ShiftRight, kShiftRight, sim::kIntegers16And32, sim::kIntegers)
COMM_OPS_SIM_WITH_SCALAR(LeakyRelu, kLeakyRelu, sim::kHalfAndFloat)
COMM_OPS_SIM_WITH_SCALAR_OF(COMM_OPS_SIM_TWO_TYPES, U, Axpy, kMulAddDst, sim::kHalfAndFloat)
// clang-format on

#undef COMM_OPS_SIM_UNARY
#undef COMM_OPS_SIM_BINARY
#undef COMM_OPS_SIM_BINARY_OF
#undef COMM_OPS_SIM_WITH_SCALAR
#undef COMM_OPS_SIM_WITH_SCALAR_OF
#undef COMM_OPS_SIM_TWO_TYPES

template <class To, class From, bool kSetsMask = true>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, sim::Mask mask,
          uint8_t repeats, const UnaryRepeatParams& strides, sim::Site site = sim::Site()) {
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

// Scales a Cast from int32_t to half.
inline void SetDeqScale(half scale) { sim::set_dequantize_scale(scale); }

}  // namespace AscendC
