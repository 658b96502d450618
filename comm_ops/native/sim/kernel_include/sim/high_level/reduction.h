// Reductions of the rows or columns of a matrix, and running sums.
#pragma once

#include "sim/high_level/scratch.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

enum class Fold : uint8_t { kSum, kMean, kProd, kMax, kMin, kAny, kAll };

// Sum and Mean. With `widens`, halves are added in float.
void sum_rows(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
              const Grid& grid, Fold fold, bool widens);
// Rows are padded to whole blocks.
void fold_matrix(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
                 const uint32_t* shape, Fold fold, bool along_rows, bool reuses_source);
void sum_of_xors(const Call& call, const Local& target, const Local& a, const Local& b,
                 const Scratch& scratch, uint32_t count, bool reuses_source);
// Along each row of a dense matrix or down each column. An absent `last_row` is not written.
void cumulative_sum(const Call& call, const Local& target, const Local& last_row,
                    const Local& source, const Scratch& scratch, uint32_t rows, uint32_t columns,
                    bool along_rows);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

struct SumParams {
  uint32_t outter = 1;
  uint32_t inner;
  uint32_t n;
};
using MeanParams = SumParams;

template <class T, int32_t kAxis = -1, bool kReusesSource = false, bool kBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch,
         const SumParams& shape, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Sum, T, sim::kHalfAndFloat);
  sim::sum_rows({"Sum", site}, dst, src, scratch, {shape.outter, shape.n, shape.inner},
                sim::Fold::kSum, false);
}

template <class T, int32_t kAxis = -1, bool kReusesSource = false, bool kBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& shape,
         sim::Site site = sim::Site()) {
  Sum(dst, src, sim::Scratch(), shape, site);
}

template <class T, class Accumulator = T, bool kReusesSource = false, bool kBasicBlock = false,
          int32_t kAxis = -1>
void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch,
          const MeanParams& shape, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Mean, T, sim::kHalfAndFloat);
  sim::sum_rows({"Mean", site}, dst, src, scratch, {shape.outter, shape.n, shape.inner},
                sim::Fold::kMean, sizeof(Accumulator) > sizeof(T));
}

template <class T, class Accumulator = T, bool kReusesSource = false, bool kBasicBlock = false,
          int32_t kAxis = -1>
void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const MeanParams& shape,
          sim::Site site = sim::Site()) {
  Mean<T, Accumulator>(dst, src, sim::Scratch(), shape, site);
}

// Each letter is an axis: R is reduced, and A stays.
namespace Pattern::Reduce {
// clang-format off
struct R {}; struct RA {}; struct RAR {}; struct RARA {}; struct RARAR {}; struct RARARA {};
struct RARARAR {}; struct RARARARA {};
struct AR {}; struct ARA {}; struct ARAR {}; struct ARARA {}; struct ARARAR {}; struct ARARARA {};
struct ARARARAR {}; struct ARARARARA {};
// clang-format on
}  // namespace Pattern::Reduce

// These chips take every row as padded, whatever the last argument says.
#define COMM_OPS_SIM_FOLD(Name, fold, ...)                                                        \
  template <class T, class Axes, bool kReusesSource = false>                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch,    \
            const uint32_t* shape, bool rowsArePadded, sim::Site site = sim::Site()) {            \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kTypes<__VA_ARGS__>);                                      \
    static_assert(SupportType<Axes, Pattern::Reduce::AR, Pattern::Reduce::RA>(),                  \
                  #Name " takes the patterns AR and RA");                                         \
    if (sim::kIsA5 && !rowsArePadded && shape[1] * sizeof(T) % ONE_BLK_SIZE != 0) {               \
      sim::fail_core({#Name, site}, "unsupported", "the simulator needs padded rows for " #Name); \
    }                                                                                             \
    sim::fold_matrix({#Name, site}, dst, src, scratch, shape, sim::Fold::fold,                    \
                     std::is_same_v<Axes, Pattern::Reduce::AR>, kReusesSource);                   \
  }                                                                                               \
  template <class T, class Axes, bool kReusesSource = false>                                      \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape,          \
            bool rowsArePadded, sim::Site site = sim::Site()) {                                   \
    Name<T, Axes, kReusesSource>(dst, src, sim::Scratch(), shape, rowsArePadded, site);           \
  }
COMM_OPS_SIM_FOLD(ReduceSum, kSum, float)
COMM_OPS_SIM_FOLD(ReduceMean, kMean, float)
COMM_OPS_SIM_FOLD(ReduceProd, kProd, float)
COMM_OPS_SIM_FOLD(ReduceMax, kMax, half, float)
COMM_OPS_SIM_FOLD(ReduceMin, kMin, half, float)
COMM_OPS_SIM_FOLD(ReduceAny, kAny, uint8_t, float)
COMM_OPS_SIM_FOLD(ReduceAll, kAll, uint8_t, float)
#undef COMM_OPS_SIM_FOLD

template <class T, bool kReusesSource = false>
void ReduceXorSum(COMM_OPS_LAX_CONST LocalTensor<T>& dst, const LocalTensor<T>& a,
                  const LocalTensor<T>& b, const sim::NamedScratch& scratch, uint32_t count,
                  sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(ReduceXorSum, T, sim::kTypes<int16_t>);
  sim::sum_of_xors({"ReduceXorSum", site}, dst, a, b, scratch, count, kReusesSource);
}

template <class T, bool kReusesSource = false>
void ReduceXorSum(COMM_OPS_LAX_CONST LocalTensor<T>& dst, const LocalTensor<T>& a,
                  const LocalTensor<T>& b, uint32_t count, sim::Site site = sim::Site()) {
  ReduceXorSum<T, kReusesSource>(dst, a, b, sim::NamedScratch(), count, site);
}

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
  bool isLastAxis = true;
  bool isReuseSource = false;
  bool outputLastRow = false;
  // Only ascend950 looks at it, and there it changes just the order of the additions.
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};

struct CumSumInfo {
  uint32_t outter = 0;
  uint32_t inner = 0;
};

inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(COMM_OPS_LAX_CONST LocalTensor<T>& dst, COMM_OPS_LAX_CONST LocalTensor<T>& lastRow,
            const LocalTensor<T>& src, const sim::NamedScratch& scratch, const CumSumInfo& shape,
            sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(CumSum, T, sim::kHalfAndFloat);
  sim::cumulative_sum({"CumSum", site}, dst, sim::unless(!kConfig.outputLastRow, lastRow), src,
                      scratch, shape.outter, shape.inner, kConfig.isLastAxis);
}

template <class T, const CumSumConfig& kConfig = defaultCumSumConfig>
void CumSum(COMM_OPS_LAX_CONST LocalTensor<T>& dst, COMM_OPS_LAX_CONST LocalTensor<T>& lastRow,
            const LocalTensor<T>& src, const CumSumInfo& shape, sim::Site site = sim::Site()) {
  CumSum<T, kConfig>(dst, lastRow, src, sim::NamedScratch(), shape, site);
}

}  // namespace AscendC
