#include "sanitizer/signals.h"

#include "core/machine.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {
namespace {

// A wait follows all older ones.
constexpr size_t kMostUpdatesKept = 64;

bool follows(const Access& later, const Access& earlier) {
  return later.moment.knows(earlier.moment.agent, earlier.lane()) >= earlier.tick;
}

std::vector<Moment> completions_in(const Shadow& shadow, uintptr_t begin, uintptr_t end) {
  std::vector<Moment> moments;
  shadow.for_each_write(begin, end,
                        [&](const Access& write) { moments.push_back(completion(write)); });
  return moments;
}

}  // namespace

void SignalUpdates::forget(uintptr_t begin, uintptr_t end) {
  words_.erase(words_.upper_bound(begin - sizeof(int32_t)), words_.lower_bound(end));
}

void SignalUpdates::note(const Access& write, uintptr_t begin, uintptr_t end,
                         const Shadow& shadow) {
  if (!write.signal) return forget(begin, end);
  const auto [entry, is_new] = words_.try_emplace(begin);
  Word& word = entry->second;
  if (is_new) word.earlier = join(completions_in(shadow, begin, end));
  word.updates.push_back(write);
  if (word.updates.size() <= kMostUpdatesKept) return;
  word.earlier = word.earlier.joined(join({completion(word.updates.front())}));
  word.updates.pop_front();
}

std::vector<Moment> SignalUpdates::needed(uintptr_t address, int64_t value,
                                          const SignalTest& ends_wait) const {
  const auto found = words_.find(address);
  if (found == words_.end()) return {};
  const std::deque<Access>& updates = found->second.updates;
  const auto adds = [](const Access& update) { return update.kind == AccessKind::kAtomic; };
  if (!adds(updates.back())) {
    size_t first = updates.size() - 1;
    while (first > 0 && !adds(updates[first - 1]) && ends_wait(*updates[first - 1].signal)) --first;
    return {completion(updates[first])};
  }

  const auto last_set = std::find_if_not(updates.rbegin(), updates.rend(), adds);
  std::vector<Moment> moments = {last_set == updates.rend() ? Moment{0, {}, found->second.earlier}
                                                            : completion(*last_set)};
  for (auto add = last_set.base(); add != updates.end(); ++add) {
    int64_t without = value;
    for (auto later = add; later != updates.end(); ++later) {
      if (later->moment.agent == add->moment.agent || follows(*later, *add))
        without -= *later->signal;
    }
    if (!ends_wait(without)) moments.push_back(completion(*add));
  }
  return moments;
}

const Access* SignalUpdates::rival_in_line(const Access& store, uintptr_t address) const {
  const uintptr_t line = address / kCacheLineBytes * kCacheLineBytes;
  for (auto word = words_.lower_bound(line);
       word != words_.end() && word->first < line + kCacheLineBytes; ++word) {
    const Access& rival = word->second.updates.back();
    if (word->first != address && rival.kind == AccessKind::kWrite &&
        rival.rank() != store.rank() && !follows(store, rival)) {
      return &rival;
    }
  }
  return nullptr;
}

void SignalUpdates::put(PacketWriter& packet, WireWriter& wire, uintptr_t begin,
                        uintptr_t end) const {
  const auto first = words_.lower_bound(begin), last = words_.lower_bound(end);
  packet.put<size_t>(std::distance(first, last));
  for (auto word = first; word != last; ++word) {
    packet.put(word->first - begin);
    wire.put(word->second.earlier);
    packet.put(word->second.updates.size());
    for (const Access& update : word->second.updates) wire.put(update, 0, 0, false);
  }
}

void SignalUpdates::get(PacketReader& packet, WireReader& wire, uintptr_t begin, uintptr_t end) {
  forget(begin, end);
  for (size_t words = packet.get<size_t>(); words > 0; --words) {
    Word& word = words_[begin + packet.get<uintptr_t>()];
    word.earlier = wire.get_horizon();
    for (size_t updates = packet.get<size_t>(); updates > 0; --updates) {
      word.updates.push_back(wire.get_write().access);
    }
  }
}

void Sanitizer::follow_signal(Core& core, const Range& range, long double value,
                              const SignalTest& ends_wait) {
  std::vector<Moment> moments;
  if (range.region->is_window() && range.end - range.begin == sizeof(int32_t)) {
    moments = range.region->group->windows.history.signals.needed(range.begin, value, ends_wait);
  }
  if (moments.empty()) {
    moments = completions_in(shadow_of(core.clock.agent(), range), range.begin, range.end);
  }
  core.wait_for(join(moments));
}

// The scalar caches see to the cores of one rank. The owner of the line judges between ranks.
void Sanitizer::check_line_of_signal(const Access& store, const Range& range) {
  const Windows& windows = range.region->group->windows;
  const auto own = reinterpret_cast<uintptr_t>(windows.window(windows.rank(), Windows::kIn));
  if (store.kind != AccessKind::kWrite || range.begin - own >= windows.window_bytes()) return;
  const Access* rival = windows.history.signals.rival_in_line(store, range.begin);
  if (rival == nullptr) return;
  machine_.findings.add(
      {"shared-cache-line",
       Severity::kError,
       format("ranks %d and %d make scalar stores to the 64-byte line that has %s, and each writes "
              "the whole line back over the other's: keep their signals 64 bytes apart",
              rival->rank(), store.rank(), range.region->describe(range.begin, range.end).c_str()),
       {place_of(store), place_of(*rival)},
       {subject_of(range.region)}});
}

}  // namespace comm_ops::sim
