// Sorting of a whole tensor.
#pragma once

#include "sim/high_level/scratch.h"
#include "sim/vector_sort.h"

namespace AscendC {

template <class T, bool kSortsAll>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
          const LocalTensor<uint32_t>& indices, const LocalTensor<T>& scratch, int32_t repeats,
          sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Sort, T, sim::kHalfAndFloat);
  const uint32_t count = repeats * sim::kRecordsPerRepeat;
  sim::sort_runs({"Sort", site}, dst.view(), scores.view(), indices.view(), count,
                 kSortsAll ? count : sim::kRecordsPerRepeat);
  if (!kSortsAll) return;
  // The runs are merged from a copy of the records.
  sim::overwrite_scratch({"Sort", site}, scratch.template ReinterpretCast<uint8_t>(),
                         count * sim::kRecordBytes);
}

}  // namespace AscendC
