// Reductions: of everything, of each repeat, of each block and of pairs.
#pragma once

#include "sim/scalar.h"
#include "sim/vector_call.h"

namespace AscendC {
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX
};
enum class ReduceType { NONE = -1, SUM, MAX, MIN };
}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// CANN declares these as int32_t, and hands them to an instruction that has fewer bits.
using ReduceRepeats = std::conditional_t<kIsA5, Narrow16, Narrow8>;
using ReduceStride = Narrow16;

// kAccumulator sums all repeats into the register, and writes nothing.
enum class Grouping : uint8_t { kRepeat, kBlock, kPair, kAccumulator };

struct Reduction {
  Combine combine;
  Grouping grouping;
  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};

constexpr Combine combine_of(AscendC::ReduceType type) {
  if (type == AscendC::ReduceType::SUM) return Combine::kSum;
  return type == AscendC::ReduceType::MAX ? Combine::kMax : Combine::kMin;
}

// One result for everything. The counted ReduceSum gives no `scratch`.
void reduce_all(const Call& call, Combine combine, bool with_index, const Extent& extent,
                const View& target, const Operand& source, const View& scratch);
// The target's repeat stride counts the results of one repeat.
void reduce(const Call& call, const Reduction& reduction, const Extent& extent,
            const Operand& target, const Operand& source);
// The bits of the last ReduceSum.
uint64_t accumulator();
// The bits of the last maximum or minimum over repeats, and from bit 32 its index.
uint64_t extreme_and_index();

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_REDUCE_EXTREME(Name, combine)                                               \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, \
            int32_t count, bool withIndex = false, sim::Site site = sim::Site()) {               \
    COMM_OPS_SIM_EXPECT(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                     \
    sim::reduce_all({#Name, site}, sim::Combine::combine, withIndex, sim::counted(count),        \
                    dst.view(), src, scratch.view());                                            \
  }                                                                                              \
  template <class T>                                                                             \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch, \
            sim::Mask mask, int32_t repeats, sim::ReduceStride srcRepStride,                     \
            bool withIndex = false, sim::Site site = sim::Site()) {                              \
    COMM_OPS_SIM_EXPECT(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                     \
    sim::reduce_all({#Name, site}, sim::Combine::combine, withIndex,                             \
                    sim::repeated(true, mask, repeats), dst.view(),                              \
                    sim::Operand(src, 1, srcRepStride), scratch.view());                         \
  }
COMM_OPS_SIM_REDUCE_EXTREME(ReduceMax, kMax)
COMM_OPS_SIM_REDUCE_EXTREME(ReduceMin, kMin)
#undef COMM_OPS_SIM_REDUCE_EXTREME

template <class T, bool kSetsMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               int32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(ReduceSum, T, sim::kHalfAndFloat);
  sim::reduce_all({"ReduceSum", site}, sim::Combine::kSum, false,
                  kSetsMask ? sim::counted(count) : sim::repeated(false, 0, 1), dst.view(), src,
                  {});
}

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& scratch,
               sim::Mask mask, int32_t repeats, sim::ReduceStride srcRepStride,
               sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(ReduceSum, T, sim::kHalfAndFloat);
  sim::reduce_all({"ReduceSum", site}, sim::Combine::kSum, false,
                  sim::repeated(true, mask, repeats), dst.view(),
                  sim::Operand(src, 1, srcRepStride), scratch.view());
}

template <class T>
T GetAccVal() {
  return GetScalarBitcodeValue<uint64_t, T>(sim::accumulator());
}
template <class T>
T GetReduceRepeatSumSpr() {
  return GetAccVal<T>();
}
// The register's bits.
inline int64_t GetAccVal() { return sim::accumulator(); }
inline int64_t GetReduceRepeatSumSpr() { return GetAccVal(); }

// The index is an integer, stored in the bits of a T.
template <class T>
void GetReduceMaxMinCount(T& value, T& index) {
  const uint64_t both = sim::extreme_and_index();
  value = GetScalarBitcodeValue<uint32_t, T>(both);
  index = GetScalarBitcodeValue<uint32_t, T>(both >> 32);
}
template <class T>
void GetReduceRepeatMaxMinSpr(T& value, T& index) {
  GetReduceMaxMinCount(value, index);
}
// The value's bits, and the index as a number.
template <class T, std::enable_if_t<!std::is_same_v<T, uint32_t>, int> = 0>
void GetReduceMaxMinCount(uint32_t& bits, uint32_t& index) {
  COMM_OPS_CANN_REQUIRES(!sim::kIsA5 || sim::kNever<T>, "ascend950 gives these only as a T");
  const uint64_t both = sim::extreme_and_index();
  bits = both & (sizeof(T) == 2 ? 0xffff : 0xffffffff);
  index = both >> 32;
}
template <class T, std::enable_if_t<!std::is_same_v<T, uint32_t>, int> = 0>
void GetReduceRepeatMaxMinSpr(uint32_t& bits, uint32_t& index) {
  GetReduceMaxMinCount<T>(bits, index);
}

#define COMM_OPS_SIM_REDUCE_BY_TYPE(Name, grouping, default_order)                           \
  template <ReduceType kType, class T, class U = T, bool kSetsMask = true>                   \
  void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Mask mask,            \
            sim::ReduceRepeats repeats, sim::ReduceStride dstRepStride,                      \
            sim::ReduceStride srcBlkStride, sim::ReduceStride srcRepStride,                  \
            ReduceOrder order = ReduceOrder::default_order, sim::Site site = sim::Site()) {  \
    static_assert(std::is_same_v<T, U> && kType != ReduceType::NONE,                         \
                  #Name " takes SUM, MAX or MIN, and one element type");                     \
    COMM_OPS_SIM_EXPECT(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                 \
    sim::reduce({#Name, site}, {sim::combine_of(kType), sim::Grouping::grouping, order},     \
                sim::repeated(kSetsMask, mask, repeats), sim::Operand(dst, 1, dstRepStride), \
                sim::Operand(src, srcBlkStride, srcRepStride));                              \
  }
COMM_OPS_SIM_REDUCE_BY_TYPE(ReduceRepeat, kRepeat, ORDER_VALUE_INDEX)
COMM_OPS_SIM_REDUCE_BY_TYPE(ReduceDataBlock, kBlock, ORDER_ONLY_VALUE)
COMM_OPS_SIM_REDUCE_BY_TYPE(ReducePairElem, kPair, ORDER_ONLY_VALUE)
#undef COMM_OPS_SIM_REDUCE_BY_TYPE

// The macro's last arguments are the mask and repeat parameters, whose order differs by family.
#define COMM_OPS_SIM_REDUCE(Name, combine, grouping, default_order, ...)                     \
  template <class T, bool kSetsMask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__,               \
            sim::ReduceStride dstRepStride, sim::ReduceStride srcBlkStride,                  \
            sim::ReduceStride srcRepStride, ReduceOrder order = ReduceOrder::default_order,  \
            sim::Site site = sim::Site()) {                                                  \
    COMM_OPS_SIM_EXPECT(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                 \
    sim::reduce({#Name, site}, {sim::Combine::combine, sim::Grouping::grouping, order},      \
                sim::repeated(kSetsMask, mask, repeats), sim::Operand(dst, 1, dstRepStride), \
                sim::Operand(src, srcBlkStride, srcRepStride));                              \
  }
// clang-format off
COMM_OPS_SIM_REDUCE(WholeReduceSum, kSum, kRepeat, ORDER_ONLY_VALUE, sim::Mask mask, sim::ReduceRepeats repeats)
COMM_OPS_SIM_REDUCE(WholeReduceMax, kMax, kRepeat, ORDER_VALUE_INDEX, sim::Mask mask, sim::ReduceRepeats repeats)
COMM_OPS_SIM_REDUCE(WholeReduceMin, kMin, kRepeat, ORDER_VALUE_INDEX, sim::Mask mask, sim::ReduceRepeats repeats)
COMM_OPS_SIM_REDUCE(BlockReduceSum, kSum, kBlock, ORDER_ONLY_VALUE, sim::ReduceRepeats repeats, sim::Mask mask)
COMM_OPS_SIM_REDUCE(BlockReduceMax, kMax, kBlock, ORDER_ONLY_VALUE, sim::ReduceRepeats repeats, sim::Mask mask)
COMM_OPS_SIM_REDUCE(BlockReduceMin, kMin, kBlock, ORDER_ONLY_VALUE, sim::ReduceRepeats repeats, sim::Mask mask)
COMM_OPS_SIM_REDUCE(PairReduceSum, kSum, kPair, ORDER_ONLY_VALUE, sim::ReduceRepeats repeats, sim::Mask mask)
// clang-format on
#undef COMM_OPS_SIM_REDUCE

template <class T, bool kSetsMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                     sim::ReduceRepeats repeats, int32_t mask, int32_t,
                     sim::ReduceStride srcBlkStride, sim::ReduceStride dstRepStride,
                     sim::ReduceStride srcRepStride, sim::Site site = sim::Site()) {
  WholeReduceSum<T, kSetsMask>(dst, src, mask, repeats, dstRepStride, srcBlkStride, srcRepStride,
                               ReduceOrder::ORDER_ONLY_VALUE, site);
}

}  // namespace AscendC
