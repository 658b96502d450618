// The sanitizer's treatment of inputs. They are hardly ever written, so their reads only wait in a
// list until one is.
#include <utility>

#include "core/machine.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {
namespace {

// Bounds the memory that a long scalar loop over an input takes.
constexpr size_t kMostDeferredReads = 1 << 16;

}  // namespace

bool Sanitizer::defer_input_read(const Access& access, const Range& range) {
  if (written_inputs_.count(range.region) != 0) return false;
  // Stores to such memory are common, so what decides about flags and caches cannot wait.
  const bool takes_stores = range.region->role == Role::kMemory;
  if (takes_stores && (access.flag || access.through_cache)) return false;
  InputReads& reads = input_reads_[range.region];
  if (reads.first.size() < kMostDeferredReads) {
    reads.first.push_back({access, range});
    return true;
  }
  // A span of many reads would seem to race with a store between them.
  if (takes_stores) return true;
  const int pipe = access.moment.agent * kLaneCount + access.lane();
  LoggedAccess& rest = reads.rest.try_emplace(pipe, LoggedAccess{access, range}).first->second;
  rest.access = access;
  rest.access.stands_for_many = true;
  rest.range.begin = std::min(rest.range.begin, range.begin);
  rest.range.end = std::max(rest.range.end, range.end);
  return true;
}

void Sanitizer::note_input_store(const Core* core, const Access& store, const Range& range,
                                 const uint8_t* incoming) {
  const Region& region = *range.region;
  if (machine_.regions.is_read_only(range.begin, range.end)) {
    Finding finding = {"input-written",
                       Severity::kError,
                       format("%s writes %s, which is an input", store.call.api,
                              region.describe(range.begin, range.end).c_str()),
                       {place_of(store)},
                       {region.subject()}};
    repeated_values_.judge(std::move(finding), "; it stored the values that were there this time",
                           core, range, store.kind == AccessKind::kWrite ? incoming : nullptr);
  }
  if (!written_inputs_.insert(&region).second) return;
  const InputReads reads = std::exchange(input_reads_[&region], {});
  for (const auto& [access, bytes] : reads.first) record_plainly(access, bytes);
  for (const auto& [pipe, rest] : reads.rest) record_plainly(rest.access, rest.range);
}

}  // namespace comm_ops::sim
