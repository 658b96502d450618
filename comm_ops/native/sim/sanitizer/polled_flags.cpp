#include "sanitizer/polled_flags.h"

#include "core/machine.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {
namespace {

// A core may fetch one flag per rank or core before it looks at any of them.
constexpr size_t kMostUnconfirmed = 128;

bool ever_learned(const Machine& machine, const Access& read, const Access& write) {
  for (const Core& core : machine.cores) {
    if (core.clock.agent() != read.moment.agent) continue;
    return core.clock.horizon().of(write.moment.agent)[write.lane()] >= write.tick;
  }
  return true;  // the reader's own rank decides
}

}  // namespace

std::shared_ptr<FlagRead> PolledFlags::begin_read(const Core& core) {
  auto& reads = unconfirmed(core);
  if (reads.size() == kMostUnconfirmed) reads.pop_front();
  return reads.emplace_back(std::make_shared<FlagRead>());
}

void PolledFlags::find_copies(const Core& core, uintptr_t begin, uintptr_t end, Reads& reads) {
  if (unconfirmed_.empty()) return;
  for (const auto& read : unconfirmed(core)) {
    const bool overlaps =
        std::any_of(read->copies_in_ub.begin(), read->copies_in_ub.end(),
                    [&](const auto& copy) { return copy.first < end && begin < copy.second; });
    if (overlaps && std::count(reads.begin(), reads.end(), read) == 0) reads.push_back(read);
  }
}

void PolledFlags::note_copies(const Core& core, uintptr_t begin, uintptr_t end,
                              const Reads& reads) {
  if (unconfirmed_.empty()) return;
  auto& all = unconfirmed(core);
  for (const auto& read : all) {
    auto& copies = read->copies_in_ub;
    const auto replaced = [&](const auto& copy) {
      return begin <= copy.first && copy.second <= end;
    };
    copies.erase(std::remove_if(copies.begin(), copies.end(), replaced), copies.end());
  }
  for (const auto& read : reads) read->copies_in_ub.emplace_back(begin, end);
  const auto gone = [](const auto& read) { return read->confirmed || read->copies_in_ub.empty(); };
  all.erase(std::remove_if(all.begin(), all.end(), gone), all.end());
}

void PolledFlags::confirm(Core& core, const Reads& reads) {
  for (const auto& read : reads) {
    read->confirmed = true;
    if (!read->writers.empty()) core.wait_for(join(read->writers));
    read->writers.clear();
    read->copies_in_ub.clear();
  }
}

void PolledFlags::hold_back(const Access& earlier, const Access& later, std::string memory) {
  held_.push_back({earlier, later, std::move(memory)});
}

void PolledFlags::report(Machine& machine, bool completed) {
  for (const auto& [earlier, later, memory] : held_) {
    const Access& read = earlier.writes() ? later : earlier;
    const FlagRead& flag = *read.flag;
    if (flag.confirmed) {
      // Polling is meant to race. But a core that looked before the write, found nothing new, and
      // never looked again has gone ahead without the signal.
      const bool missed = completed && !earlier.writes() && !flag.brought_news &&
                          earlier.launch == later.launch && !ever_learned(machine, read, later);
      if (!missed) continue;
    }
    if (flag.confirmed && flag.stale_write) {
      machine.findings.add(
          {"stale-flag",
           Severity::kError,
           format("the flag in %s still held its value from an earlier launch, so the core did not "
                  "wait for this launch's write: clear flags after use, or number them by launch",
                  memory.c_str()),
           {place_of(read), place_of(later)}});
    } else {
      machine.findings.add(describe_race(earlier, later, memory, machine.rank));
    }
  }
}

}  // namespace comm_ops::sim
