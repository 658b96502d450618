// Sorting. A sorted tensor holds 8-byte records: a score, then at byte 4 its uint32_t index.
// The order is descending, and equal scores keep their order.
#pragma once

#include "sim/vector_call.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

constexpr uint32_t kRecordBytes = 8;
constexpr uint32_t kRecordsPerRepeat = 32;

struct SortedLists {
  View lists[4];
  Count lengths[4];
  uint16_t valid_bits;
  bool stops_when_one_ends;
  Count repeats;
};

// CANN declares it as int32_t, and hands it to an instruction that has fewer bits.
using SortRepeats = Narrow8;

// Sorts the 32 scores of each repeat, or all together.
void sort_runs(const Call& call, const View& records, const View& scores, const View& indices,
               const Count& repeats, bool sorts_all);
void merge_sorted(const Call& call, const View& records, const SortedLists& sources);
// How many records the last merge took from each list.
const uint16_t* merged_counts();
void split_records(const Call& call, const View& scores, const View& indices, const View& records,
                   uint32_t count);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() {}
  MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c,
                 const LocalTensor<T>& d)
      : src1(a), src2(b), src3(c), src4(d) {}

  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  MrgSort4Info() {}
  MrgSort4Info(const uint16_t* lengths, bool stops, uint16_t valid, sim::Narrow8 repeats)
      : ifExhaustedSuspension(stops), validBit(valid), repeatTimes(repeats) {
    for (int list = 0; list < 4; ++list) elementLengths[list] = lengths[list];
  }

  sim::Field16 elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  sim::Field8 repeatTimes{1};
};

template <class T>
constexpr uint32_t GetSortLen(uint32_t count) {
  return count * sim::kRecordBytes / sizeof(T);
}

template <class T>
constexpr uint32_t GetSortOffset(uint32_t offset) {
  return GetSortLen<T>(offset);
}

template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores,
            const LocalTensor<uint32_t>& indices, sim::SortRepeats repeats,
            sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(Sort32, T, sim::kHalfAndFloat);
  sim::sort_runs({"Sort32", site}, dst.view(), scores.view(), indices.view(), repeats, false);
}

// These chips sort scores as they lie.
template <class T>
void Concat(LocalTensor<T>& scores, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) {
  scores = src;
}

template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info,
             sim::Site site = sim::Site()) {
  COMM_OPS_SIM_EXPECT(MrgSort, T, sim::kHalfAndFloat);
  const auto& lengths = info.elementLengths;
  sim::merge_sorted({"MrgSort", site}, dst.view(),
                    {{src.src1.view(), src.src2.view(), src.src3.view(), src.src4.view()},
                     {lengths[0], lengths[1], lengths[2], lengths[3]},
                     info.validBit,
                     info.ifExhaustedSuspension,
                     info.repeatTimes});
}

template <class Count>
void GetMrgSortResult(Count& first, Count& second, Count& third, Count& fourth) {
  const uint16_t* counts = sim::merged_counts();
  first = counts[0];
  second = counts[1];
  third = counts[2];
  fourth = counts[3];
}

template <class T, bool kStopsWhenOneEnds = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t* lengths,
             uint32_t* taken, uint16_t validBits, int32_t repeats, sim::Site site = sim::Site()) {
  MrgSort(dst, src, MrgSort4Info(lengths, kStopsWhenOneEnds, validBits, repeats), site);
  if (kStopsWhenOneEnds) GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
}

template <class T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
             const LocalTensor<T>& sorted, int32_t repeats, sim::Site site = sim::Site()) {
  sim::split_records({"Extract", site}, scores.view(), indices.view(), sorted.view(),
                     repeats * sim::kRecordsPerRepeat);
}

}  // namespace AscendC
