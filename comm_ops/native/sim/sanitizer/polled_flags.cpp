#include "sanitizer/polled_flags.h"

#include <utility>

#include "core/machine.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {
namespace {

// A core may fetch one flag per rank or core before it looks at any of them.
constexpr size_t kMostUnconfirmed = 128;
// Kernels read a count again too, but not this often with nothing else to do.
constexpr uint64_t kLapsOfALoop = 24;
constexpr int kLooksOfAnyLoop = 512;
// Bounds the memory that two lines take if they race on every element.
constexpr size_t kMostHeldOfTwoLines = 1 << 14;

bool ever_learned(const Machine& machine, const Access& read, const Access& write) {
  for (const Core& core : machine.cores) {
    if (core.clock.agent() != read.moment.agent) continue;
    return core.clock.horizon().of(write.moment.agent)[write.lane()] >= write.tick;
  }
  return true;  // the reader's own rank decides
}

}  // namespace

const std::shared_ptr<ReadSite>& PolledFlags::site_at(const SiteKey& key) {
  std::shared_ptr<ReadSite>& site = sites_[key];
  if (!site) site = std::make_shared<ReadSite>();
  return site;
}

std::shared_ptr<FlagRead> PolledFlags::begin_read(const Core& core, const Access& read) {
  auto& reads = reader(core).unconfirmed;
  if (reads.size() == kMostUnconfirmed) reads.pop_front();
  reads.push_back(std::make_shared<FlagRead>());
  reads.back()->site = site_at(key_of(read));
  return reads.back();
}

void PolledFlags::examine(Issued& instruction, Access& read, const Range& range, Racers racers) {
  const bool races = racers.others || racers.own_pipe;
  const Core& core = instruction.core;
  Dataflow& flow = instruction.flow;
  const SiteKey key = key_of(read);
  if (instruction.work.ranges == 1) {
    Reader& mine = reader(core);
    if (key != mine.last_site && range.begin < mine.last_end && mine.last_begin < range.end) {
      site_at(mine.last_site)->followers.insert(site_at(key).get());
    }
    // A barrier in the loop orders the core's own store, which ends the loop in its second lap.
    const std::shared_ptr<FlagRead> last = std::move(mine.last_read);
    if (last && last->races_own_pipe && !races && key == mine.last_site &&
        range.begin == mine.last_begin) {
      last->is_trusted = true;
    }
    mine.last_site = key;
    mine.last_begin = range.begin;
    mine.last_end = range.end;
    if (const Laps::Streak& streak = core.laps.streak(); streak.laps >= kLapsOfALoop) {
      site_at(key)->has_looped = true;
      for (const auto& [site, calls] : mine.recent) {
        if (calls > streak.lap_start) site->has_looped = true;
      }
    }
  }
  if (!flow.may_poll) return;
  const bool is_likely =
      core.laps.laps_of_loop() > 0 || (flow.may_read_flag && range.region->role != Role::kInput);
  if (flow.flags.empty() && (is_likely || races)) flow.flags.push_back(begin_read(core, read));
  if (flow.flags.empty()) return;
  read.flag = flow.flags.front();
  read.flag->site->has_repeated |= core.laps.streak().lap_start != 0;
  Reader& mine = reader(core);
  mine.last_read = read.flag;
  read.flag->races_own_pipe |= racers.own_pipe;
  mine.recent[mine.recent_count++ % mine.recent.size()] = {read.flag->site.get(), core.calls};
  if (races && !read.flag->site->has_looped) test_for_loop(instruction, read, range);
}

void PolledFlags::test_for_loop(Issued& instruction, const Access& read, const Range& range) {
  FlagRead& flag = *read.flag;
  std::string old = past.before_unknown_writes(read, range.begin, range.end);
  if (old.empty()) {
    flag.is_trusted = instruction.flow.may_read_flag;
    return;
  }
  if (!std::exchange(flag.saw_past, true)) {
    // For a loop whose laps all differ.
    int& looks = flag.site->looks[{read.moment.agent, range.begin}];
    flag.site->has_looped |= ++looks >= kLooksOfAnyLoop;
  }
  instruction.core.show_for_one_read(range.begin, std::move(old));
}

void PolledFlags::find_copies(const Core& core, uintptr_t begin, uintptr_t end, Reads& reads) {
  for (const auto& read : reader(core).unconfirmed) {
    const bool overlaps =
        std::any_of(read->copies_in_ub.begin(), read->copies_in_ub.end(),
                    [&](const auto& copy) { return copy.first < end && begin < copy.second; });
    if (overlaps && std::count(reads.begin(), reads.end(), read) == 0) reads.push_back(read);
  }
}

void PolledFlags::note_copies(const Core& core, uintptr_t begin, uintptr_t end,
                              const Reads& reads) {
  auto& all = reader(core).unconfirmed;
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
    read->confirmed = read->site->reaches_scalar = true;
    if (!read->writers.empty() && !read->saw_past) core.wait_for(join(read->writers));
    read->writers.clear();
    read->copies_in_ub.clear();
  }
}

void PolledFlags::hold_back(const Access& earlier, const Access& later, std::string memory,
                            const Region* region) {
  const Access& read = earlier.writes() ? later : earlier;
  if (!read.flag && ++held_counts_[{key_of(earlier), key_of(later)}] > kMostHeldOfTwoLines) return;
  held_.push_back({earlier, later, std::move(memory), region});
}

bool PolledFlags::is_polling(const Access& read, uint32_t launch) {
  if (!read.flag) return read.launch == launch && site_at(key_of(read))->polls;
  return read.flag->site->polls || (read.flag->confirmed && read.flag->is_trusted);
}

void PolledFlags::report(Machine& machine, uint32_t launch, bool completed) {
  const auto loops = [](const ReadSite* site) { return site->has_looped && site->reaches_scalar; };
  for (const auto& [key, site] : sites_) {
    site->polls =
        loops(site.get()) || std::any_of(site->followers.begin(), site->followers.end(), loops);
    // Reads of windows keep their site into later launches.
    site->followers.clear();
    site->looks.clear();
  }
  for (const auto& [earlier, later, memory, region] : held_) {
    const Access& read = earlier.writes() ? later : earlier;
    const FlagRead* flag = read.flag.get();
    // A launch that was cut short may have stopped a loop before it could show itself.
    if (!completed && flag && flag->site->has_repeated) continue;
    if (is_polling(read, launch)) {
      // Polling is meant to race. But a core that looked before the write, found nothing new, and
      // never looked again has gone ahead without the signal.
      const bool missed = completed && !earlier.writes() && !(flag && flag->brought_news) &&
                          earlier.launch == later.launch && !ever_learned(machine, read, later);
      if (!missed) continue;
    }
    if (flag && flag->confirmed && flag->stale_write && !earlier.writes()) {
      machine.findings.add(
          {"stale-flag",
           Severity::kError,
           format("the flag in %s still held its value from an earlier launch, so the core did not "
                  "wait for this launch's write: clear flags after use, or number them by launch",
                  memory.c_str()),
           {place_of(read), place_of(later)},
           {subject_of(region)}});
    } else {
      machine.findings.add(describe_race(earlier, later, memory, region, machine.rank));
    }
  }
}

}  // namespace comm_ops::sim
