// Sorting of a whole tensor, and TopK.
#pragma once

#include "kernel_tiling/high_level_modes.h"
#include "kernel_tiling/high_level_tilings.h"
#include "sim/high_level/scratch.h"
#include "sim/vector_sort.h"

namespace AscendC {

// `outter` rows of `n` elements, padded to `inner`.
struct TopKInfo {
  int32_t outter = 1;
  int32_t inner;
  int32_t n;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct TopKCall {
  Local best;
  Local best_labels;
  Local source;
  Local labels;    // if absent, each element's column
  Local finished;  // a row that is gets `n` for every label
  int32_t k;
  AscendC::TopKInfo shape;
  AscendC::TopKMode mode;
  bool takes_largest;
};

void top_k(const Call& call, const TopKCall& what, const Scratch& scratch,
           const TopkTiling& tiling);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_TOP_K(scratch, ...)                                                        \
  template <class T, bool kHasIndices = false, bool kMayFinish = false,                         \
            bool kReusesSource = false, TopKMode kMode = TopKMode::TOPK_NORMAL>                 \
  void TopK(const LocalTensor<T>& dst, const LocalTensor<int32_t>& dstIndices,                  \
            const LocalTensor<T>& src, const LocalTensor<int32_t>& indices,                     \
            const LocalTensor<bool>& finished, __VA_ARGS__ int32_t k, const TopkTiling& tiling, \
            const TopKInfo& shape, bool isLargest = true, sim::Site site = sim::Site()) {       \
    COMM_OPS_SIM_REQUIRE(TopK, T, sim::kHalfAndFloat);                                          \
    sim::top_k({"TopK", site},                                                                  \
               {dst, dstIndices, src, sim::unless(!kHasIndices, indices),                       \
                sim::unless(!kMayFinish, finished), k, shape, kMode, isLargest},                \
               scratch, tiling);                                                                \
  }
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_TOP_K)
#undef COMM_OPS_SIM_TOP_K

template <class T, bool kSortsAll>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
          const LocalTensor<uint32_t>& indices, COMM_OPS_LAX_CONST LocalTensor<T>& scratch,
          sim::SortRepeats repeats, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Sort, T, sim::kHalfAndFloat);
  const uint32_t count = repeats * sim::kRecordsPerRepeat;
  sim::sort_runs({"Sort", site}, dst.view(), scores.view(), indices.view(), repeats, kSortsAll);
  if (!kSortsAll) return;
  // The runs are merged from a copy of the records.
  sim::overwrite_scratch({"Sort", site}, scratch.template ReinterpretCast<uint8_t>(),
                         count * sim::kRecordBytes);
}

}  // namespace AscendC
