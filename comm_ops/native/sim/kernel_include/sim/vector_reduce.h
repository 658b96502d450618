// Reductions: of everything, of each repeat, of each block and of pairs.
#pragma once

#include "sim/vector_call.h"

namespace AscendC {
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
}

#pragma GCC visibility push(default)
namespace comm_ops::sim {

enum class Grouping : uint8_t { kAll, kRepeat, kBlock, kPair };

struct Reduction {
  Combine combine;
  Grouping grouping;
  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};

// The target's repeat stride counts the results of one repeat.
void reduce(const Call& call, const Reduction& reduction, const Extent& extent,
            const Operand& target, const Operand& source);
// The bits of the last ReduceSum.
uint64_t accumulator();

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_REDUCE_EXTREME(Name, combine)                                                 \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,           \
            int32_t count, bool withIndex = false, sim::Site site = sim::Site()) {                 \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                      \
    const auto order = withIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE; \
    sim::reduce({#Name, site}, {sim::Combine::combine, sim::Grouping::kAll, order},                \
                sim::counted(count), dst, src);                                                    \
  }                                                                                                \
  template <class T>                                                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,           \
            sim::Mask mask, int32_t repeats, int32_t srcRepStride, bool withIndex = false,         \
            sim::Site site = sim::Site()) {                                                        \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                      \
    const auto order = withIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE; \
    sim::reduce({#Name, site}, {sim::Combine::combine, sim::Grouping::kAll, order},                \
                sim::repeated(true, mask, repeats), dst, sim::Operand(src, 1, srcRepStride));      \
  }
COMM_OPS_SIM_REDUCE_EXTREME(ReduceMax, kMax)
COMM_OPS_SIM_REDUCE_EXTREME(ReduceMin, kMin)
#undef COMM_OPS_SIM_REDUCE_EXTREME

template <class T, bool kSetsMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               int32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(ReduceSum, T, sim::kHalfAndFloat);
  sim::reduce({"ReduceSum", site}, {sim::Combine::kSum, sim::Grouping::kAll},
              kSetsMask ? sim::counted(count) : sim::repeated(false, 0, 1), dst, src);
}

template <class T>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               sim::Mask mask, int32_t repeats, int32_t srcRepStride,
               sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(ReduceSum, T, sim::kHalfAndFloat);
  sim::reduce({"ReduceSum", site}, {sim::Combine::kSum, sim::Grouping::kAll},
              sim::repeated(true, mask, repeats), dst, sim::Operand(src, 1, srcRepStride));
}

template <class T>
T GetAccVal() {
  const uint64_t bits = sim::accumulator();
  return *reinterpret_cast<const T*>(&bits);
}

// The macro's last arguments are the mask and repeat parameters, whose order differs by family.
#define COMM_OPS_SIM_REDUCE(Name, combine, grouping, default_order, ...)                     \
  template <class T, bool kSetsMask = true>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__,               \
            int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,                \
            ReduceOrder order = ReduceOrder::default_order, sim::Site site = sim::Site()) {  \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat, sim::kIntegers16And32);                \
    sim::reduce({#Name, site}, {sim::Combine::combine, sim::Grouping::grouping, order},      \
                sim::repeated(kSetsMask, mask, repeats), sim::Operand(dst, 1, dstRepStride), \
                sim::Operand(src, srcBlkStride, srcRepStride));                              \
  }
// clang-format off
COMM_OPS_SIM_REDUCE(WholeReduceSum, kSum, kRepeat, ORDER_ONLY_VALUE, sim::Mask mask, int32_t repeats)
COMM_OPS_SIM_REDUCE(WholeReduceMax, kMax, kRepeat, ORDER_VALUE_INDEX, sim::Mask mask, int32_t repeats)
COMM_OPS_SIM_REDUCE(WholeReduceMin, kMin, kRepeat, ORDER_VALUE_INDEX, sim::Mask mask, int32_t repeats)
COMM_OPS_SIM_REDUCE(BlockReduceSum, kSum, kBlock, ORDER_ONLY_VALUE, int32_t repeats, sim::Mask mask)
COMM_OPS_SIM_REDUCE(BlockReduceMax, kMax, kBlock, ORDER_ONLY_VALUE, int32_t repeats, sim::Mask mask)
COMM_OPS_SIM_REDUCE(BlockReduceMin, kMin, kBlock, ORDER_ONLY_VALUE, int32_t repeats, sim::Mask mask)
COMM_OPS_SIM_REDUCE(PairReduceSum, kSum, kPair, ORDER_ONLY_VALUE, int32_t repeats, sim::Mask mask)
// clang-format on
#undef COMM_OPS_SIM_REDUCE

template <class T, bool kSetsMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats,
                     int32_t mask, int32_t, int32_t srcBlkStride, int32_t dstRepStride,
                     int32_t srcRepStride, sim::Site site = sim::Site()) {
  WholeReduceSum<T, kSetsMask>(dst, src, mask, repeats, dstRepStride, srcBlkStride, srcRepStride,
                               ReduceOrder::ORDER_ONLY_VALUE, site);
}

}  // namespace AscendC
