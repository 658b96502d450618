// Element-wise instructions, each in its counted form and its mask-and-repeat form.
// The last arguments of each macro are the types that A2 and A3 take, then those that A5 adds.
#pragma once

#include "sim/vector_call.h"

namespace AscendC {

// CANN refuses the type of a counted call only if the call is left once `if`s on constants are
// settled, and kernels rely on that. So this overload is an error where it is really called.
#define COMM_OPS_SIM_REFUSED(Name, T, ...)                                                        \
  [[gnu::error(#Name " does not take this element type on this SoC; Cast to one that it takes")]] \
  std::enable_if_t<!sim::chip_takes<T>(__VA_ARGS__)> Name
#define COMM_OPS_SIM_TAKEN(Name, T, ...) std::enable_if_t<sim::chip_takes<T>(__VA_ARGS__)> Name

#define COMM_OPS_SIM_UNARY(Name, operation, ...)                                                 \
  template <class T>                                                                             \
  COMM_OPS_SIM_REFUSED(Name, T, __VA_ARGS__)(const LocalTensor<T>&, const LocalTensor<T>&,       \
                                             int32_t);                                           \
  template <class T>                                                                             \
  COMM_OPS_SIM_TAKEN(Name, T, __VA_ARGS__)(const LocalTensor<T>& dst, const LocalTensor<T>& src, \
                                           int32_t count, sim::Site site = sim::Site()) {        \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, src);   \
  }                                                                                              \
  template <class T, bool kSetsMask = true>                                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Mask mask,                \
            sim::Narrow8 repeats, const UnaryRepeatParams& strides,                              \
            sim::Site site = sim::Site()) {                                                      \
    COMM_OPS_SIM_REQUIRE(Name, T, __VA_ARGS__);                                                  \
    sim::elementwise({#Name, site}, sim::Operation::operation,                                   \
                     sim::repeated(kSetsMask, mask, repeats),                                    \
                     {dst, strides.dstBlkStride, strides.dstRepStride},                          \
                     {src, strides.srcBlkStride, strides.srcRepStride});                         \
  }

// `Source` is T, or U where the sources may be narrower than the destination.
#define COMM_OPS_SIM_BINARY_OF(Parameters, Source, Name, operation, ...)                           \
  template <Parameters>                                                                            \
  COMM_OPS_SIM_REFUSED(Name, Source, __VA_ARGS__)(                                                 \
      const LocalTensor<T>&, const LocalTensor<Source>&, const LocalTensor<Source>&, int32_t);     \
  template <Parameters>                                                                            \
  COMM_OPS_SIM_TAKEN(Name, Source, __VA_ARGS__)(                                                   \
      const LocalTensor<T>& dst, const LocalTensor<Source>& src0, const LocalTensor<Source>& src1, \
      int32_t count, sim::Site site = sim::Site()) {                                               \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, src0,     \
                     src1);                                                                        \
  }                                                                                                \
  COMM_OPS_SIM_REPEATED_BINARY(COMM_OPS_SIM_LIST(Parameters), Source, Name, operation, __VA_ARGS__)
#define COMM_OPS_SIM_LIST(...) __VA_ARGS__
#define COMM_OPS_SIM_REPEATED_BINARY(Parameters, Source, Name, operation, ...)     \
  template <Parameters, bool kSetsMask = true>                                     \
  void Name(const LocalTensor<T>& dst, const LocalTensor<Source>& src0,            \
            const LocalTensor<Source>& src1, sim::Mask mask, sim::Narrow8 repeats, \
            const BinaryRepeatParams& strides, sim::Site site = sim::Site()) {     \
    COMM_OPS_SIM_REQUIRE(Name, Source, __VA_ARGS__);                               \
    sim::elementwise({#Name, site}, sim::Operation::operation,                     \
                     sim::repeated(kSetsMask, mask, repeats),                      \
                     {dst, strides.dstBlkStride, strides.dstRepStride},            \
                     {src0, strides.src0BlkStride, strides.src0RepStride},         \
                     {src1, strides.src1BlkStride, strides.src1RepStride});        \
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
            sim::Mask mask, sim::Narrow8 repeats, const UnaryRepeatParams& strides,                \
            sim::Site site = sim::Site()) {                                                        \
    COMM_OPS_SIM_REQUIRE(Name, Source, __VA_ARGS__);                                               \
    sim::elementwise({#Name, site}, sim::Operation::operation,                                     \
                     sim::repeated(kSetsMask, mask, repeats),                                      \
                     {dst, strides.dstBlkStride, strides.dstRepStride},                            \
                     {src, strides.srcBlkStride, strides.srcRepStride}, {}, sim::bits_of(scalar)); \
  }

#define COMM_OPS_SIM_TWO_TYPES class T, class U
#define COMM_OPS_SIM_BINARY(...) COMM_OPS_SIM_BINARY_OF(class T, T, __VA_ARGS__)
// The second template is for calls that spell out the scalar's type too.
#define COMM_OPS_SIM_WITH_SCALAR(Name, ...)                                                 \
  COMM_OPS_SIM_WITH_SCALAR_OF(class T, T, Name, __VA_ARGS__)                                \
  template <class T, class Scalar, bool kSetsMask = true>                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Same<Scalar> scalar, \
            int32_t count, sim::Site site = sim::Site()) {                                  \
    Name<T, kSetsMask>(dst, src, scalar, count, site);                                      \
  }                                                                                         \
  template <class T, class Scalar, bool kSetsMask = true>                                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Same<Scalar> scalar, \
            sim::Mask mask, sim::Narrow8 repeats, const UnaryRepeatParams& strides,         \
            sim::Site site = sim::Site()) {                                                 \
    Name<T, kSetsMask>(dst, src, scalar, mask, repeats, strides, site);                     \
  }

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

#undef COMM_OPS_SIM_REFUSED
#undef COMM_OPS_SIM_TAKEN
#undef COMM_OPS_SIM_UNARY
#undef COMM_OPS_SIM_BINARY
#undef COMM_OPS_SIM_BINARY_OF
#undef COMM_OPS_SIM_WITH_SCALAR
#undef COMM_OPS_SIM_WITH_SCALAR_OF
#undef COMM_OPS_SIM_TWO_TYPES
#undef COMM_OPS_SIM_LIST

// On A2 and A3 the counted And and Or take any type, and `count` counts 16-bit words.
#define COMM_OPS_SIM_BITWISE(Name, operation)                                                     \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,    \
            int32_t count, sim::Site site = sim::Site()) {                                        \
    using Word = std::conditional_t<sim::kIsA5, T, uint16_t>;                                     \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count),               \
                     dst.template ReinterpretCast<Word>(), src0.template ReinterpretCast<Word>(), \
                     src1.template ReinterpretCast<Word>());                                      \
  }                                                                                               \
  COMM_OPS_SIM_REPEATED_BINARY(class T, T, Name, operation, sim::kTypes<int16_t, uint16_t>,       \
                               sim::kIntegers)
COMM_OPS_SIM_BITWISE(And, kAnd)
COMM_OPS_SIM_BITWISE(Or, kOr)
#undef COMM_OPS_SIM_BITWISE
#undef COMM_OPS_SIM_REPEATED_BINARY

template <class T, bool kSetsMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Same<T> bits,
                sim::Mask mask, sim::Narrow8 repeats, const UnaryRepeatParams& strides, bool rounds,
                sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(ShiftRight, T, sim::kIntegers16And32);
  sim::elementwise({"ShiftRight", site}, sim::right_shift<T>(rounds),
                   sim::repeated(kSetsMask, mask, repeats),
                   {dst, strides.dstBlkStride, strides.dstRepStride},
                   {src, strides.srcBlkStride, strides.srcRepStride}, {}, sim::bits_of(bits));
}

template <class T, class Scalar, bool kSetsMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Same<Scalar> bits,
                sim::Mask mask, sim::Narrow8 repeats, const UnaryRepeatParams& strides, bool rounds,
                sim::Site site = sim::Site()) {
  ShiftRight<T, kSetsMask>(dst, src, bits, mask, repeats, strides, rounds, site);
}

}  // namespace AscendC
