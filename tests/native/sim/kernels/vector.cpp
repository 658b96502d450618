// The element-wise calls, masks, reductions and sorts.
#include "one_call.h"

#define UNARY(Name, T) CALL(Name##_##T, T, Name(d, a, 500))
#define BINARY(Name, T) CALL(Name##_##T, T, Name(d, a, b, 500))
#define WITH_THREE(Name, T) CALL(Name##_##T, T, Name(d, a, 3, 500))
#define CAST(To, From) \
  CONVERTING(Cast_##To##_##From, To, From, Cast(d, a, RoundMode(variant), kSize))

// clang-format off
UNARY(Abs, half) UNARY(Relu, float) UNARY(Exp, half) UNARY(Ln, float) UNARY(Reciprocal, float)
UNARY(Sqrt, float) UNARY(Rsqrt, float) UNARY(Not, int16_t) UNARY(Relu, int32_t) UNARY(Log2, float)
UNARY(Log10, float) UNARY(Sin, float) UNARY(Cos, float) UNARY(Tan, float) UNARY(Asin, float)
UNARY(Acos, float) UNARY(Atan, float) UNARY(Sinh, float) UNARY(Cosh, float) UNARY(Tanh, float)
UNARY(Asinh, float) UNARY(Acosh, float) UNARY(Atanh, float) UNARY(Erf, float) UNARY(Erfc, float)
UNARY(Sigmoid, float) UNARY(Gelu, float) UNARY(Silu, float) UNARY(Floor, float) UNARY(Ceil, float)
UNARY(Round, float) UNARY(Trunc, float) UNARY(Frac, float) UNARY(Sign, float)
BINARY(Add, half) BINARY(Sub, float) BINARY(Mul, half) BINARY(Div, float) BINARY(Max, float)
BINARY(Min, half) BINARY(Add, int32_t) BINARY(Sub, int16_t) BINARY(Mul, int16_t) BINARY(Max, int32_t)
BINARY(Min, int16_t) BINARY(And, int16_t) BINARY(Or, int16_t) BINARY(Xor, int16_t)
BINARY(AddRelu, float) BINARY(SubRelu, float) BINARY(MulAddDst, float) BINARY(FusedMulAdd, float)
BINARY(FusedMulAddRelu, float) BINARY(Power, float) BINARY(Fmod, float)
WITH_THREE(Adds, half) WITH_THREE(Muls, int32_t) WITH_THREE(Maxs, float) WITH_THREE(Mins, float)
WITH_THREE(ShiftLeft, int16_t) WITH_THREE(ShiftRight, int32_t) WITH_THREE(LeakyRelu, float)
WITH_THREE(Axpy, float) WITH_THREE(ClampMax, float) WITH_THREE(Power, int32_t)
CAST(half, float) CAST(bfloat16_t, float) CAST(float, half) CAST(int32_t, float) CAST(int8_t, half)
CAST(float, float) CAST(float, int32_t)

CALL(operator_times, float, d = a * b)
CALL(first_ten_of_two_repeats, float, Add(d, a, b, 10, 2, {1, 1, 1, 8, 8, 8}))
CALL(every_other_by_bits, half, uint64_t mask[2] = {0x5555555555555555, 0x5555555555555555};
     Abs(d, a, mask, 4, {1, 1, 8, 8}))
CALL(strided_blocks, float, Adds(d, a, 0, 64, 2, {1, 2, 8, 16}))
CALL(accumulating_repeats, int32_t, Add(d, d, a, 64, 8, {1, 1, 1, 0, 0, 8}))
CALL(counter_mode, float, SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(100);
     Mul<float, false>(d, a, b, MASK_PLACEHOLDER, 1, {}); SetMaskNorm(); ResetMask())
CALL(mask_register, float, SetVectorMask<float>(3); Duplicate<float, false>(d, 7, 0, 2, 1, 8); ResetMask())
CALL(copy_counts_each_repeat, float, SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(100);
     Copy<float, false>(d, a, MASK_PLACEHOLDER, 3, {1, 1, 16, 20}); SetMaskNorm(); ResetMask())
CALL(copy_counts_strided_blocks, half, SetMaskCount(); uint64_t mask[] = {20, 0}; Copy(d, a, mask, 2, {1, 3, 2, 8}); SetMaskNorm())
CALL(internal_mask, half, AscendCUtils::SetMask<half>(70); Duplicate<half, false>(d, 7, 0, 1, 1, 8);
     AscendCUtils::SetMask<half>(0, 6); AscendCUtils::SetMask<half, false>(128);
     Duplicate<half, false>(d[128], 7, 0, 1, 1, 8); AscendCUtils::ResetMask())
CONVERTING(widening_repeats, float, half, Cast(d, a, RoundMode::CAST_NONE, 64, 3, {1, 1, 8, 4}))
CALL(copy_in_ub, half, DataCopy(d, a, {2, 1, 1, 0}))

CALL(reduce_sum, int32_t, auto f = d.ReinterpretCast<float>(); auto g = a.ReinterpretCast<float>();
     Cast(g, a, RoundMode::CAST_NONE, kSize); ReduceSum(f, g, g, 333); Cast(d, f, RoundMode::CAST_RINT, 1))
CALL(reduce_max_with_index, float, ReduceMax(d, a, b, 333, true))
CALL(whole_reduce_min, float, WholeReduceMin(d, a, 50, 8, 2, 1, 8, ReduceOrder::ORDER_ONLY_VALUE))
CALL(whole_reduce_sum, float, WholeReduceSum(d, a, 64, 8, 1, 1, 8))
CALL(block_reduce_max, half, BlockReduceMax(d, a, 4, 128, 1, 1, 8))
CALL(pair_reduce_sum, float, PairReduceSum(d, a, 8, 64, 1, 1, 8))
CALL(mean_of_rows, float, Mean(d, a, {4, 128, 100}))
constexpr CumSumConfig kDownColumns = {false, false, false};
CALL(sums_along_rows, half, CumSum(d, d[448], a, {7, 64}))
CALL(sums_down_columns, float, CumSum<float, kDownColumns>(d, d, a, bits, {20, 24}))

CALL(select_smaller, float, Compare(bits, a, b, CMPMODE::LT, kSize);
     Select(d, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, kSize))
CALL(select_scalar, half, CompareScalar(bits, a, 0, CMPMODE::GE, kSize);
     Select(d, bits, b, 9, SELMODE::VSEL_TENSOR_SCALAR_MODE, 128, 4, {}))
CALL(keep_odd, float, uint64_t kept; GatherMask(d, a, 2, false, 0, {1, 8, 8, 0}, kept); d(511) = kept)
CALL(keep_positive, float, uint64_t kept; CompareScalar(bits, a, 0, CMPMODE::GT, kSize);
     GatherMask(d, a, bits.ReinterpretCast<uint32_t>(), true, 300, {1, 1, 8, 8}, kept))
CALL(gather_reversed, int32_t, Arange(b, 4 * 511, -4, kSize); Gather(d, a, b.ReinterpretCast<uint32_t>(), 0, kSize))
CALL(blocks_of_each, float, Brcb(d, a, 8, {1, 8}))
CALL(broadcast_columns, float, uint32_t to[] = {4, 128}, from[] = {4, 1}; Broadcast<float, 2, 1>(d, a, to, from))
CALL(broadcast_rows, float, uint32_t to[] = {4, 128}, from[] = {1, 128}; Broadcast<float, 2, 0>(d, a, to, from))
CALL(transpose, half, Transpose(d, a))
// The first 128 scores, then their indices. `b` is the scratch space.
CALL(sort_and_merge, float, auto index = d[128].ReinterpretCast<uint32_t>(); auto runs = b;
     CreateVecIndex(index.ReinterpretCast<int32_t>(), 0, 128); Sort32(runs, a, index, 4);
     const uint16_t lengths[] = {32, 32, 32, 32};
     MrgSort(b[256], {runs, runs[64], runs[128], runs[192]}, {lengths, false, 15, 1});
     if (variant) Sort<float, true>(b[256], a, index, b, 4);
     Extract(d, index, b[256], 4))
CALL(scalar_helpers, int32_t, static_assert(Std::IsSame<half, float16_t>::value && !Std::IsSame<half, float>::value);
     for (int i = 0; i < kSize; ++i) d(i) = min(a(i), 5L) + 3 * max(a(i), b(i)) + AlignDown(i, 7u))
CALL(scalar_halves, half, for (int i = 0; i < kSize; ++i) d(i) = a.GetValue(i) * b(i))
// clang-format on
