// Reductions: of everything, of each repeat, of each block, of pairs and of rows.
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
// The sum or mean of the first `length` elements of each of `rows` rows, `pitch` elements apart.
void reduce_rows(const Call& call, const View& target, const View& source, uint32_t rows,
                 uint32_t pitch, uint32_t length, bool mean);
// Running sums of a dense matrix, along each row or down each column. An absent `last_row` is not
// written.
void cumulative_sum(const Call& call, const View& target, const View& last_row, const View& source,
                    uint32_t rows, uint32_t columns, bool along_rows);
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

struct SumParams {
  uint32_t outter = 1;
  uint32_t inner;
  uint32_t n;
};
using MeanParams = SumParams;

#define COMM_OPS_SIM_REDUCE_ROWS(Name, mean)                                                    \
  template <class T>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& shape,       \
            sim::Site site = sim::Site()) {                                                     \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                          \
    sim::reduce_rows({#Name, site}, dst.view(), src.view(), shape.outter, shape.inner, shape.n, \
                     mean);                                                                     \
  }                                                                                             \
  template <class T>                                                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,  \
            const SumParams& shape, sim::Site site = sim::Site()) {                             \
    Name(dst, src, shape, site);                                                                \
  }
COMM_OPS_SIM_REDUCE_ROWS(Sum, false)
COMM_OPS_SIM_REDUCE_ROWS(Mean, true)
#undef COMM_OPS_SIM_REDUCE_ROWS

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
  bool isLastAxis = true;
  bool isReuseSource = false;
  bool outputLastRow = false;
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};

struct CumSumInfo {
  uint32_t outter = 0;
  uint32_t inner = 0;
};

inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const CumSumInfo& shape, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(CumSum, T, sim::kHalfAndFloat);
  static_assert(kConfig.algorithm == CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE,
                "the simulator supports only CUMSUM_ALGORITHM_LINEBYLINE");
  sim::cumulative_sum({"CumSum", site}, dst.view(),
                      kConfig.outputLastRow ? lastRow.view() : sim::View(), src.view(),
                      shape.outter, shape.inner, kConfig.isLastAxis);
}

template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const LocalTensor<uint8_t>&, const CumSumInfo& shape, sim::Site site = sim::Site()) {
  CumSum<T, kConfig>(dst, lastRow, src, shape, site);
}

}  // namespace AscendC
