#include "cube/unit_flags.h"

namespace comm_ops::sim {
namespace {

constexpr int kWaits = 2;
constexpr int kWaitsAndTurns = 3;

}  // namespace

void UnitFlags::await(Core& core, const Call& call, Pipe pipe, int unit_flag,
                      const std::vector<L0cRange>& ranges) const {
  if (unit_flag == 0) return;
  if (unit_flag != kWaits && unit_flag != kWaitsAndTurns) {
    return core.trap("invalid-argument", call,
                     format("unitFlag of %s is %d; it must be 0, 2 or 3", call.api, unit_flag));
  }
  const bool needs_full = pipe == Pipe::kFix;
  const Unit untouched;
  Ticks awaited = {};
  for (const auto& [begin, end] : ranges) {
    // The instruction itself reports that it leaves L0C.
    if (end > core.memories[Space::kL0c].bytes) return;
    for (size_t index = begin / kUnitBytes; index * kUnitBytes < end; ++index) {
      const Unit& unit = units_.empty() ? untouched : units_[index];
      raise_to(awaited, unit.turned_after);
      if (unit.is_full == needs_full) continue;
      std::vector<Place> related;
      if (unit.turned_by) related.push_back(core.place(*unit.turned_by));
      core.fail(
          "unpaired-flag", call,
          format("deadlock: %s has unitFlag %d, so it waits until bytes %zu..%zu of L0C are %s",
                 call.api, unit_flag, index * kUnitBytes, (index + 1) * kUnitBytes,
                 needs_full ? "finished. The last Mmad into them needs unitFlag 3"
                            : "read. The last Fixpipe from them needs unitFlag 3, and must "
                              "move all that the Mmad wrote"),
          std::move(related));
    }
  }
  core.wait_for(pipe, awaited);
}

void UnitFlags::hand_over(Core& core, const Call& call, Pipe pipe, int unit_flag,
                          const std::vector<L0cRange>& ranges) {
  if (unit_flag != kWaitsAndTurns) return;
  units_.resize(core.memories[Space::kL0c].bytes / kUnitBytes);
  const Unit turned = {pipe == Pipe::kM, core.clock.after(lane_of(pipe)), call};
  for (const auto& [begin, end] : ranges) {
    for (size_t index = begin / kUnitBytes; index * kUnitBytes < end && index < units_.size();
         ++index) {
      units_[index] = turned;
    }
  }
}

void UnitFlags::clear(Core& core, const Call& call) {
  hand_over(core, call, Pipe::kFix, kWaitsAndTurns, {{0, core.memories[Space::kL0c].bytes}});
}

void UnitFlags::check_all_empty(Core& core) const {
  for (size_t index = 0; index < units_.size(); ++index) {
    if (!units_[index].is_full) continue;
    const Call& call = *units_[index].turned_by;
    return core.report(
        Severity::kError, "unpaired-flag", call,
        format("this %s has unitFlag 3, but no Fixpipe with unitFlag 3 reads bytes %zu..%zu of "
               "L0C, so the next kernel's Mmad would wait for ever",
               call.api, index * kUnitBytes, (index + 1) * kUnitBytes));
  }
}

}  // namespace comm_ops::sim
