// Values, widths and forms of calls. This compiles with the headers of CANN 8.5 and 9.0 too.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

template <class A, class B>
constexpr bool kSame = IsSameType<A, B>::value;
constexpr bool kOnA5 = __NPU_ARCH__ == 3510;

static_assert(int(HardEvent::MTE2_MTE1) == 0 && int(HardEvent::MTE2_V) == 4);
static_assert(int(HardEvent::V_MTE3) == 7 && int(HardEvent::MTE3_MTE2) == 19);
static_assert(int(HardEvent::MTE3_S) == 26 && int(HardEvent::MAX) == 35);
static_assert(sizeof(TPosition) == 1 && TPosition::SHM == TPosition::SPM);
static_assert(sizeof(ReduceOrder) == 1);
static_assert(HCCL_DATA_TYPE_INT128 == 12 && HCCL_DATA_TYPE_HIF8 == 14);
static_assert(HCCL_DATA_TYPE_FP8E8M0 == 17 && HCCL_DATA_TYPE_RESERVED == 18);
static_assert(HCCL_SERVER_TYPE_END == 6 && AIV_CORE_NUM == (kOnA5 ? 72 : 50));
static_assert(int(DecompressionMode::DECOMP_3bitTo4bit) == 8);
static_assert(!MatmulConfig{}.enableUBReuse && CFG_NORM.enableUBReuse && MM_CFG_BB.enableUBReuse);
static_assert(MatmulFuncParams{}.decompMode == DecompressionMode::DECOMP_NONE);

using Gap = Conditional<kOnA5, int64_t, uint32_t>::type;
static_assert(kSame<decltype(DataCopyExtParams::srcStride), Gap>);
static_assert(kSame<decltype(DataCopyExtParams::dstStride), Gap>);

static_assert(kSame<decltype(Ceil(int64_t{1}, int64_t{1})), int64_t>);
static_assert(kSame<decltype(Ceil(uint64_t{1}, uint64_t{1})), uint64_t>);
static_assert(kSame<decltype(Ceil(1, 1)), int>);
static_assert(kSame<decltype(Ceil(int64_t{1}, 1)), uint32_t>);

void calls(LocalTensor<int16_t> shorts, LocalTensor<float> floats, uint32_t bits, uint32_t index) {
  ShiftRight<int16_t, int16_t, true>(shorts, shorts, int16_t{1}, 128, 1, {}, true);
  BrcbRepeatParams().src0RepStride;
  GatherRepeatParams().src1BlkStride;
  AlignDown(9, 4);
#if __NPU_ARCH__ == 2201
  GetReduceMaxMinCount<half>(bits, index);
  static_assert(kSame<decltype(GetAccVal()), int64_t>);
#endif

  using Input = MatmulType<TPosition::GM, CubeFormat::ND, half>;
  Matmul<Input, Input, MatmulType<TPosition::VECIN, CubeFormat::ND, float>> product;
  product.GetTensorC<true, false>(floats, 0, true, 0, 0, 0, 0);
}
