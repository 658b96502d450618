// The rarer calls of the basic API, and the exceptions that CANN's source makes.
#include "one_call.h"
#include "op_kernel/math_util.h"

using Unary = void(const LocalTensor<float>&, const LocalTensor<float>&, uint32_t);
using Repeated = void(const LocalTensor<float>&, const LocalTensor<float>&,
                      const LocalTensor<float>&, uint64_t, uint8_t, const BinaryRepeatParams&);
using WithScalar = void(const LocalTensor<float>&, const LocalTensor<float>&, const float&,
                        const int32_t&);

template <Unary* first, Repeated* second, WithScalar* third>
void through_pointers(const LocalTensor<float>& d, const LocalTensor<float>& a) {
  first(d, a, kSize);
  second(d, d, a, 64, 8, {});
  third(d, d, 3, kSize);
}

// Sixteen rows of 32 bytes, or of 64 that take two repeats. `variant` picks the form of the lists.
template <class T>
void transpose_rows(const LocalTensor<T>& d, const LocalTensor<T>& a,
                    const LocalTensor<uint8_t>& spare, const TransDataTo5HDParams& shape,
                    int variant) {
  constexpr int kBlock = 32 / sizeof(T);
  LocalTensor<T> to[16], from[16];
  uint64_t to_addresses[16], from_addresses[16];
  const auto lists = spare.ReinterpretCast<uint64_t>();
  for (int i = 0; i < 16; ++i) {
    to[i] = d[i * kBlock];
    from[i] = a[i * kBlock * shape.repeatTimes];
    lists.SetValue(i, to_addresses[i] = to[i].GetPhyAddr());
    lists.SetValue(16 + i, from_addresses[i] = from[i].GetPhyAddr());
  }
  if (variant == 0) TransDataTo5HD(to, from, shape);
  if (variant == 1) TransDataTo5HD<T>(to_addresses, from_addresses, shape);
  if (variant == 2) TransDataTo5HD<T>(lists, lists[16], shape);
}

template <class T>
T* pointer(const LocalTensor<T>& tensor) {
  return reinterpret_cast<T*>(tensor.GetPhyAddr());
}

static_assert(std::is_trivially_copyable_v<half>);
static_assert(NumericLimits<half>::Max() == 65504 && NumericLimits<half>::DeNormMin().bits == 1);
static_assert(NumericLimits<int8_t>::Min() == -128 && NumericLimits<uint32_t>::Lowest() == 0);
static_assert(NumericLimits<uint16_t>::Max() == 65535 && NumericLimits<float>::Lowest() < -3e38);
static_assert(Std::is_floating_point_v<half> && Std::is_one_of_v<int, float, int>);
static_assert(Std::get<1>(Std::make_tuple(1, 2)) == 2 && SizeOfBits<int4b_t>::value == 4);
static_assert(Ops::Base::CeilAlign<uint8_t>(250, 7) == 252 && Std::ceil_division(9, 4) == 3);

// clang-format off
CALL(addresses_of_calls, float, through_pointers<Atan<float, false>, Add<float>, Muls>(d, a))
CALL(scalar_type_spelled_out, float, Muls<float, float>(d, a, 3, kSize))
CALL(and_counts_words, int32_t, And(d, a, b, 200))
CALL(shift_right_rounded, int16_t, ShiftRight(d, a, 5, 128, 4, {}, true))
CALL(count_before_mode, float, SetVectorMask<float, MaskMode::COUNTER>(100); SetMaskCount();
     Compare(bits, a, b, CMPMODE::LT, 64); Add<float, false>(d, a, b, MASK_PLACEHOLDER, 1, {}); InitSocState())
CALL(saturating_halves, half, SetSaturationFlag<SaturationMode::FLOAT>(true); Div(d, a, b, 256);
     SetCtrlSpr<48, 48>(1); Div(d[256], a, b, 256))
CONVERTING(wrapping_cast, int16_t, int32_t, SetSaturationFlag<SaturationMode::CAST>(false);
           Cast(d, a, RoundMode::CAST_NONE, kSize); SetSaturationFlag<SaturationMode::CAST>(true))

CALL(blocks_half, half, transpose_rows(d, a, bits, {false, false, 2, 16, 1}, variant))
CALL(blocks_float, float, transpose_rows(d, a, bits, {false, false, 2, 16, 1}, variant))
CALL(blocks_bytes, int8_t, transpose_rows(d, a, bits, {false, true, 1, 0, 0}, variant))
CALL(blocks_one_repeat, half, transpose_rows(d, a, bits, {false, false, 1, 16, 0}, variant))
CALL(images, float, Transpose(d, a, b.ReinterpretCast<uint8_t>(), {2, 2, 2, 8, TransposeType::TRANSPOSE_NCHW2NHWC}))
CALL(gather_blocks, float, auto offsets = bits.ReinterpretCast<uint32_t>();
     for (int i = 0; i < 64; ++i) offsets.SetValue(i, 32 * (63 - i));
     Gatherb(d, a, offsets, 8, {}))
CALL(interpolate, half, auto offsets = bits.ReinterpretCast<uint32_t>();
     for (int i = 0; i < 16; ++i) offsets.SetValue(i, 32 * (15 - i));
     BilinearInterpolation(d, a, offsets, b, 128, 2, variant, 1, 128, 1,
                           local<uint8_t>(*GetTPipePtr(), 1024)))

CONVERTING(to_int4, int8_t, half, Cast(d.ReinterpretCast<int4b_t>(), a, RoundMode::CAST_FLOOR, kSize))
CONVERTING(from_int4, half, int8_t, Cast(d, a.ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, 128, 4, {1, 1, 8, 4}))
CONVERTING(add_relu_cast, half, float, AddReluCast(d, a, b, kSize))
CONVERTING(sub_relu_cast, int8_t, int16_t, SubReluCast(d, a, b, 128, 4, {1, 1, 1, 4, 8, 8}))
CONVERTING(mul_cast, uint8_t, half, MulCast(d, a, b, kSize))
CONVERTING(add_deq_relu, half, int32_t, SetDeqScale(half(0.25)); AddDeqRelu(d, a, b, kSize))
CONVERTING(quantize, int8_t, int16_t, SetDeqScale(0.03125f, -7, true); CastDeq<int8_t, int16_t, false, false>(d, a, 256);
           VdeqInfo lanes; for (int i = 0; i < 16; ++i) lanes.vdeqScale[i] = i / 256.0f, lanes.vdeqSignMode[i] = true;
           SetDeqScale(bits.ReinterpretCast<uint64_t>(), lanes); CastDeq(d, a, 256))

CALL(select_by_register, float, Compare(a, b, CMPMODE::GT, 64, {}); GetCmpMask(bits); Compare(a, a, CMPMODE::NE, 64, {});
     SetCmpMask(bits); Select<float, SELMODE::VSEL_CMPMASK_SPR>(d, a, b, 2, {}))
CALL(select_scalar_in_register, float, Compare(bits, a, b, CMPMODE::GT, kSize); SetCmpMask(b); Select(d, bits, a, 8, {}))
CALL(select_address_in_register, float, Compare(bits, a, b, CMPMODE::GT, kSize); auto word = bits[256].ReinterpretCast<uint32_t>();
     Duplicate(word, uint32_t(bits.GetPhyAddr()), 8); SetCmpMask(word); Select<float, SELMODE::VSEL_TENSOR_TENSOR_MODE>(d, a, b, 8, {}))
CALL(keep_none, float, uint64_t kept; GatherMask(d, a, 7, true, 0, {1, 1, 8, 0}, kept); d(0) = kept)
CALL(extreme_of_repeats, float, ReduceRepeat<ReduceType::MIN>(b, a, 64, 8, 1, 1, 8); float value, index;
     GetReduceMaxMinCount(value, index); d(0) = value; d(1) = GetScalarBitcodeValue<float, uint32_t>(index))
CALL(sum_in_order, half, ReduceSum(d, a, b, kSize); ReduceSum(d[16], a, b, 128, 4, 8))
CALL(scalar_bits, int32_t, d(0) = CountBitsCntSameAsSignBit(0x0100000000000020); d(1) = GetSFFValue<0>(7);
     d(2) = GetBitCount<1>(0x33); d(3) = Cast<float, int32_t, RoundMode::CAST_FLOOR>(-2.5f); d(4) = GetScalarBitcodeValue(half(1)))

CALL(builtins, float, set_mask_count(); set_vector_mask(0, 300); vector_dup(pointer(d), 2, 1, 1, 1, 8, 0);
     vmadd(pointer(d), pointer(a), pointer(b), 1, 1, 1, 1, 8, 8, 8); vconv_f322f32f(pointer(d), pointer(d), 1, 1, 1, 8, 8);
     set_vector_mask(0, 200); vcadd(pointer(b), pointer(d), 1, 1, 1, 8, true); d(511) = GetAccVal<float>(); InitSocState())

CALL(pad_from_register, half, PipeBarrier<PIPE_ALL>(); SetPadValue(half(7));
     DataCopyPad(d, global<half>(x), DataCopyExtParams{2, 20, 0, 0, 0}, {false, 2, 1, 0}))
CALL(slices, float, PipeBarrier<PIPE_ALL>(); SliceInfo to[] = {{0, 15, 0, 1, 16}, {0, 2, 0, 1, 3}}, from[] = {{3, 23, 5, 1, 64}, {1, 5, 1, 1, 8}};
     DataCopy(d, global<float>(x), to, from, 2))
CALL(to_strips, half, PipeBarrier<PIPE_ALL>(); DataCopy(d, global<half>(x), Nd2NzParams{1, 8, 48, 0, 64, 8, 1, 0}))
CALL(from_strips, half, PipeBarrier<PIPE_ALL>(); DataCopy(global<half>(workspace), a, Nz2NdParamsFull{1, 8, 64, 1, 8, 64, 1});
     PipeBarrier<PIPE_ALL>(); DataCopy(d, global<half>(workspace), DataCopyParams{1, 32, 0, 0}, DataCopyEnhancedParams()))

CALL(mistakes, int32_t, const auto f = d.ReinterpretCast<float>(); const auto bytes = d.ReinterpretCast<int8_t>();
     if (variant == 0) Compare(bits, a, b, CMPMODE::LT, 64);
     if (variant == 1) Select(d, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
     if (variant == 2) Select(f, a, f, f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
     if (variant == 3) (SetMaskCount(), Add(d, a, b, 20, 1, {}), SetMaskNorm());
     if (variant == 4) Scatter(d, a, b.ReinterpretCast<uint32_t>(), 0, 8);
     if (variant == 5) Brcb(bytes, bytes, 1, {});
     if (variant == 6) Transpose(d, a, bits, {1, 4, 1, 8, TransposeType::TRANSPOSE_NCHW2NHWC});
     if (variant == 7) Transpose(d, a, bits, {1, 4, 1, 8, TransposeType::TRANSPOSE_NZ2ND_0213});
     if (variant == 8) Cast(bytes, a.ReinterpretCast<int16_t>(), RoundMode::CAST_NONE, 64);
     if (variant == 9) set_ctrl(sbitset1(get_ctrl(), 53)))
// clang-format on

// CANN's ReduceSum sets the flags that the store of its result needs.
KERNEL(store_sum_without_flag) {
  TPipe pipe;
  const LocalTensor<float> a = local<float>(pipe, kSize);
  DataCopy(a, global<float>(x), kSize);
  sync<HardEvent::MTE2_V>();
  ReduceSum(a, a, a, kSize);
  DataCopy(global<float>(out), a, 8);
}

// In each of two rounds, each block appends its number to the digits in `out`.
KERNEL(blocks_take_turns) {
  TPipe pipe;
  const LocalTensor<int32_t> turns = local<int32_t>(pipe, 64), digits = local<int32_t>(pipe, 8);
  InitDetermineComputeWorkspace(global<int32_t>(workspace), turns);
  for (int round = 0; round < 2; ++round) {
    WaitPreBlock(global<int32_t>(workspace), turns);
    DataCopy(digits, global<int32_t>(out), 8);
    digits.SetValue(0, digits.GetValue(0) * 10 + GetBlockIdx() + 1);
    sync<HardEvent::S_MTE3>();
    DataCopy(global<int32_t>(out), digits, 8);
    NotifyNextBlock(global<int32_t>(workspace), turns);
  }
}
