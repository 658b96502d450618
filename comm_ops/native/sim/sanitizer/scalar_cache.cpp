#include "sanitizer/scalar_cache.h"

#include "sanitizer/polled_flags.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {

namespace {

uint64_t bit_of(uintptr_t address) { return uint64_t{1} << address % kCacheLineBytes; }

}  // namespace

ScalarCaches::Line* ScalarCaches::find(int agent, uintptr_t address) {
  const auto cache = caches_.find(agent);
  if (cache == caches_.end()) return nullptr;
  const auto line = cache->second.find(address / kCacheLineBytes);
  return line == cache->second.end() ? nullptr : &line->second;
}

void ScalarCaches::check_visible(const Access& write, const Access& read, uintptr_t address,
                                 bool ordered) {
  if (write.through_cache && read.through_cache && write.moment.agent == read.moment.agent) return;
  if (write.through_cache && ordered && write.launch == read.launch) {
    const Line* line = find(write.moment.agent, address);
    if (line != nullptr && line->dirty && line->loaded <= write.sequence) {
      findings_.add({"stale-cache",
                     Severity::kError,
                     "a scalar store to GM is still in its core's cache when it is read from "
                     "elsewhere: call DataCacheCleanAndInvalid after the store",
                     {place_of(write), place_of(read)}});
    }
  }
  Line* line = read.through_cache ? find(read.moment.agent, address) : nullptr;
  if (line == nullptr || line->loaded >= write.sequence || (read.flag && read.flag->saw_past))
    return;
  if (!ordered && (line->bytes_read & bit_of(address)) == 0) {
    // A loop may clean once for several flags of a line. On a chip it sees this one a lap later.
    line->loaded = read.sequence;
  } else {
    findings_.add({"stale-cache",
                   Severity::kError,
                   "a scalar load from GM hits a line that its core cached before the value was "
                   "written: call DataCacheCleanAndInvalid before the load",
                   {place_of(read), place_of(write)}});
  }
}

void ScalarCaches::note_access(const Access& access, const Range& range) {
  for (uintptr_t address = range.begin; address < range.end;
       address = round_up(address + 1, kCacheLineBytes)) {
    note_line(access, address);
  }
}

void ScalarCaches::note_line(const Access& access, uintptr_t address) {
  const uintptr_t number = address / kCacheLineBytes;
  Line& line =
      caches_[access.moment.agent].try_emplace(number, Line{access.sequence}).first->second;
  if (!access.writes()) {
    line.bytes_read |= bit_of(address);
    if (access.flag && access.flag->saw_past) line.loaded = 0;
    return;
  }
  line.dirty = true;
  Access& last = last_writers_.try_emplace(number, access).first->second;
  if (last.moment.agent != access.moment.agent &&
      access.moment.knows(last.moment.agent, kScalarLane) < last.tick) {
    findings_.add({"shared-cache-line",
                   Severity::kError,
                   "two cores make scalar stores to one 64-byte line of GM, and each writes the "
                   "whole line back over the other's: keep them 64 bytes apart, or use DataCopyPad",
                   {place_of(access), place_of(last)}});
  }
  last = access;
}

void ScalarCaches::clean(int agent, uintptr_t address) {
  if (address == 0) {
    caches_.erase(agent);
  } else {
    caches_[agent].erase(address / kCacheLineBytes);
  }
}

}  // namespace comm_ops::sim
