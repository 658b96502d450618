#include "sanitizer/scalar_cache.h"

#include <utility>

#include "sanitizer/polled_flags.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {

namespace {

uint64_t bit_of(uintptr_t address) { return uint64_t{1} << address % kCacheLineBytes; }

uint64_t bits_in_line(const Range& range, uintptr_t line) {
  const uintptr_t begin = std::max(range.begin, line * kCacheLineBytes);
  const uintptr_t end = std::min(range.end, (line + 1) * kCacheLineBytes);
  return ~uint64_t{0} >> (kCacheLineBytes - (end - begin)) << begin % kCacheLineBytes;
}

bool is_same_site(const Call& a, const Call& b) {
  return a.site.file == b.site.file && a.site.line == b.site.line;
}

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
  if (!ordered && (line->bytes_read.back() & bit_of(address)) == 0) {
    // A loop may clean once for several flags of a line, or for several tests of one flag. On a
    // chip it sees this value a lap later.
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
  if (access.writes()) coming_stores_[access.moment.agent] = {access, range};
}

void ScalarCaches::note_line(const Access& access, uintptr_t address) {
  const uintptr_t number = address / kCacheLineBytes;
  Line& line =
      caches_[access.moment.agent].try_emplace(number, Line{access.sequence}).first->second;
  if (!access.writes()) {
    uint64_t carry = bit_of(address);
    for (uint64_t& bytes : line.bytes_read) carry &= std::exchange(bytes, bytes | carry);
    if (access.flag && access.flag->saw_past) line.loaded = 0;
    return;
  }
  line.dirty = true;
}

void ScalarCaches::store_made(int agent, bool changed_bytes) {
  const auto coming = std::exchange(coming_stores_[agent], std::nullopt);
  if (!coming) return;
  const auto& [store, range] = *coming;
  for (uintptr_t line = range.begin / kCacheLineBytes; line * kCacheLineBytes < range.end; ++line) {
    note_store(store, range, line, changed_bytes);
  }
}

void ScalarCaches::note_store(const Access& store, const Range& range, uintptr_t line,
                              bool changed_bytes) {
  std::vector<Stores>& all = stores_[line];
  const uint64_t bytes = bits_in_line(range, line);
  Stores mine = {store.moment.agent, store.block, store.call, store.tick, bytes};
  const auto earlier = std::find_if(all.begin(), all.end(), [&](const Stores& each) {
    return each.agent == mine.agent && is_same_site(each.call, mine.call);
  });
  if (earlier != all.end()) {
    mine.bytes |= earlier->bytes;
    all.erase(earlier);
  }
  for (const Stores& rival : all) {
    if (rival.agent == mine.agent ||
        store.moment.knows(rival.agent, kScalarLane) >= rival.last_tick)
      continue;
    Contest& contest = contests_[line];
    contest.region = range.region;
    contest.bytes[mine.agent] |= mine.bytes;
    contest.bytes[rival.agent] |= rival.bytes;
    contest.values_differ |= changed_bytes && (bytes & rival.bytes) != 0;
    const bool is_known = std::any_of(contest.sides.begin(), contest.sides.end(), [&](auto& sides) {
      return is_same_site(sides.first.call, mine.call) &&
             is_same_site(sides.second.call, rival.call);
    });
    // The latest rival stands for the others.
    if (!is_known && (&rival == &all.back() || contest.sides.empty()))
      contest.sides.emplace_back(mine, rival);
  }
  all.push_back(mine);
}

void ScalarCaches::finish() {
  const auto place = [](const Stores& stores) {
    return place_of({stores.call,
                     Pipe::kS,
                     AccessKind::kWrite,
                     true,
                     stores.block,
                     0,
                     0,
                     0,
                     {stores.agent, {}, {}},
                     nullptr});
  };
  for (const auto& [line, contest] : contests_) {
    const uint64_t bytes = contest.bytes.begin()->second;
    const bool is_harmless =
        !contest.values_differ && std::all_of(contest.bytes.begin(), contest.bytes.end(),
                                              [&](auto& each) { return each.second == bytes; });
    std::string message =
        "two cores make scalar stores to one 64-byte line of GM, and each writes the whole line "
        "back over the other's: keep them 64 bytes apart, or use DataCopyPad";
    if (is_harmless) message += "; all stored the same values to the same bytes this time";
    for (const auto& [later, earlier] : contest.sides) {
      findings_.add({"shared-cache-line",
                     is_harmless ? Severity::kWarning : Severity::kError,
                     message,
                     {place(later), place(earlier)},
                     {subject_of(contest.region)}});
    }
  }
}

void ScalarCaches::clean(int agent, uintptr_t address) {
  if (address == 0) {
    caches_.erase(agent);
  } else {
    caches_[agent].erase(address / kCacheLineBytes);
  }
}

}  // namespace comm_ops::sim
