// Sort32, Sort, MrgSort and Extract.
#include "core/elements.h"
#include "core/instruction.h"
#include "core/narrowing.h"
#include "sim/vector_sort.h"

namespace comm_ops::sim {
namespace {

struct Record {
  uint32_t score;  // bits; a half leaves the upper ones zero
  uint32_t index;
};

struct ComesFirst {
  ElementType type;

  bool operator()(const Record& a, const Record& b) const {
    const long double left = load(&a.score, type), right = load(&b.score, type);
    return right == right && !(left <= right);  // NaN counts as the largest
  }
};

std::vector<Record> read_records(Instruction& instruction, const View& view, size_t first,
                                 size_t count) {
  instruction.require_aligned(view, "source", kRecordBytes);
  std::vector<Record> records(count);
  const size_t bytes = instruction.read(view, first * kRecordBytes, count * kRecordBytes);
  std::copy_n(view.data + first * kRecordBytes, bytes, reinterpret_cast<uint8_t*>(records.data()));
  return records;
}

void write_records(Instruction& instruction, const View& view, const std::vector<Record>& records) {
  instruction.require_aligned(view, "destination");
  instruction.flow.forget();
  std::copy_n(reinterpret_cast<const uint8_t*>(records.data()),
              instruction.write(view, 0, records.size() * kRecordBytes), view.data);
}

}  // namespace

void sort_runs(const Call& call, const View& records, const View& scores, const View& indices,
               const Count& repeats, bool sorts_all) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const size_t count = checked(call, "its repeat count", repeats) * kRecordsPerRepeat;
  const size_t run = sorts_all ? count : kRecordsPerRepeat;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(scores, "source");
  instruction.require_aligned(indices, "indices");
  const size_t size = scores.element_bytes;
  instruction.read(scores, 0, count * size);
  // Kernels that want only the scores leave the indices unwritten.
  instruction.reach(indices, 0, count * sizeof(uint32_t), AccessKind::kRead);
  if (core.machine->sanitizer)
    core.machine->sanitizer->lose_track(core, {indices, 0, count * sizeof(uint32_t), nullptr});
  std::vector<Record> sorted(count);
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&sorted[i].score, scores.data + i * size, size);
    std::memcpy(&sorted[i].index, indices.data + i * sizeof(uint32_t), sizeof(uint32_t));
  }
  for (auto first = sorted.begin(); first != sorted.end(); first += run) {
    std::stable_sort(first, first + run, ComesFirst{scores.type});
  }
  write_records(instruction, records, sorted);
}

void merge_sorted(const Call& call, const View& records, const SortedLists& sources) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const int bits = sources.valid_bits;
  if (bits != 3 && bits != 7 && bits != 15) {
    core.fail("invalid-argument", call, format("validBit is %d, but must be 3, 7 or 15", bits));
  }
  const int count = __builtin_popcount(bits);
  size_t total = 0;
  for (int list = 0; list < count; ++list) {
    check_12_bits(call, "a list's length", checked(call, "a list's length", sources.lengths[list]));
    total += sources.lengths[list];
  }
  const size_t repeats = checked(call, "repeatTimes", sources.repeats);

  Instruction instruction(core, call, Pipe::kV);
  const ComesFirst comes_first{records.type};
  std::array<uint16_t, 4>& taken = core.vector.merged;
  std::vector<Record> merged;
  for (size_t repeat = 0; repeat < repeats; ++repeat) {
    std::vector<Record> lists[4];
    for (int list = 0; list < count; ++list) {
      lists[list] =
          read_records(instruction, sources.lists[list], repeat * total, sources.lengths[list]);
    }
    taken = {};
    for (size_t done = 0; done < total; ++done) {
      int best = -1;
      for (int list = 0; list < count; ++list) {
        if (taken[list] == lists[list].size()) continue;
        if (best < 0 || comes_first(lists[list][taken[list]], lists[best][taken[best]]))
          best = list;
      }
      merged.push_back(lists[best][taken[best]++]);
      if (sources.stops_when_one_ends && taken[best] == lists[best].size()) break;
    }
  }
  write_records(instruction, records, merged);
}

const uint16_t* merged_counts() {
  order_pipes(Pipe::kV, Pipe::kS);
  return running_core->vector.merged.data();
}

void split_records(const Call& call, const View& scores, const View& indices, const View& records,
                   uint32_t count) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  const std::vector<Record> sorted = read_records(instruction, records, 0, count);
  const size_t size = scores.element_bytes;
  instruction.flow.forget();
  instruction.write(scores, 0, count * size);
  instruction.write(indices, 0, count * sizeof(uint32_t));
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(scores.data + i * size, &sorted[i].score, size);
    std::memcpy(indices.data + i * sizeof(uint32_t), &sorted[i].index, sizeof(uint32_t));
  }
}

}  // namespace comm_ops::sim
