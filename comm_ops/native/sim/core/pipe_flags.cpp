// SetFlag, WaitFlag and PipeBarrier. Instructions run in program order here, so these only tell the
// sanitizer what the chip would order.
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

constexpr int kEventIds = 8;
constexpr int kFlagsOfPipe = 3;
constexpr uint8_t kIdsOfPipe = (1 << kFlagsOfPipe) - 1;

int event_of(Pipe from, Pipe to) { return event_code(pipe_t(from), pipe_t(to)); }

std::string name_of(Pipe from, Pipe to) { return format("%s_%s", name_of(from), name_of(to)); }

// CANN drops a flag or barrier for pipes that this kind of core lacks.
bool has_pipe(const Core& core, Pipe pipe) {
  const bool cube_only = pipe == Pipe::kM || pipe == Pipe::kMte1 || pipe == Pipe::kFix;
  return core.is_cube ? pipe != Pipe::kV : !cube_only;
}

// The vendor does not say what a chip makes of another id. Going on shows the kernel's other
// faults.
int checked_id(Core& core, const Call& call, int id) {
  const int kept = id & (kEventIds - 1);
  if (kept != id) {
    core.report(Severity::kError, "invalid-argument", call,
                format("%d is no event id; they go from 0 to 7. Was its variable ever set?", id));
  }
  return kept;
}

int flag_key(Pipe from, Pipe to, int id) { return event_of(from, to) * kEventIds + id; }

// Whether the TPipe's own flag was still set. It no longer is.
bool take_flag_of_pipe(Core& core, Pipe from, Pipe to, int id) {
  if (from != Pipe::kM || to != Pipe::kMte1 || (core.flags_set_by_pipe >> id & 1) == 0)
    return false;
  core.flags_set_by_pipe &= ~(1 << id);
  return true;
}

}  // namespace

void set_flags_of_pipe(Core& core) {
  if (!core.is_cube || core.machine->is_a5()) return;
  core.flags_set_by_pipe = kIdsOfPipe;
  core.reserved_event_ids[event_of(Pipe::kM, Pipe::kMte1)] |= kIdsOfPipe;
}

void wait_for_flags_of_pipe(Core& core) {
  if (!core.is_cube || core.machine->is_a5()) return;
  for (int id = 0; id < kFlagsOfPipe; ++id) {
    if (!take_flag_of_pipe(core, Pipe::kM, Pipe::kMte1, id)) {
      wait_flag({"the end of this TPipe", core.pipe_site}, Pipe::kM, Pipe::kMte1, id);
    }
  }
  core.reserved_event_ids[event_of(Pipe::kM, Pipe::kMte1)] &= ~kIdsOfPipe;
}

void set_flag(const Call& call, Pipe from, Pipe to, int id) {
  Core& core = enter(call);
  if (!has_pipe(core, from) || !has_pipe(core, to)) return;
  id = checked_id(core, call, id);
  const RaisedFlag flag = {call, core.clock.after(lane_of(from))};
  const auto [earlier, is_new] = core.raised_flags.emplace(flag_key(from, to, id), flag);
  if (is_new && from == Pipe::kM && to == Pipe::kMte1 && (core.flags_set_by_pipe >> id & 1) != 0) {
    core.report(Severity::kWarning, "unpaired-flag", call,
                format("flag M_MTE1 %d is set twice, since a TPipe sets ids 0 to 2 when it starts; "
                       "take an id from AllocEventID, or Destroy the TPipe first",
                       id),
                {core.place({"TPipe", core.pipe_site})});
  }
  if (is_new) return;
  core.report(
      Severity::kError, "unpaired-flag", call,
      format("flag %s %d is set twice with no WaitFlag between", name_of(from, to).c_str(), id),
      {core.place(earlier->second.call)});
  // The kernel may go on to wait for each of the sets, which is no second fault.
  earlier->second = {call, flag.ticks, earlier->second.sets + 1, true};
}

void wait_flag(const Call& call, Pipe from, Pipe to, int id) {
  Core& core = enter(call);
  if (!has_pipe(core, from) || !has_pipe(core, to)) return;
  id = checked_id(core, call, id);
  const auto flag = core.raised_flags.find(flag_key(from, to, id));
  if (flag == core.raised_flags.end()) {
    if (take_flag_of_pipe(core, from, to, id)) return;
    core.fail("unpaired-flag", call,
              format("deadlock: %s waits for flag %s %d, which no SetFlag has set", call.api,
                     name_of(from, to).c_str(), id));
  }
  core.wait_for(to, flag->second.ticks);
  if (--flag->second.sets == 0) core.raised_flags.erase(flag);
}

void check_flags_consumed(Core& core) {
  for (const auto& [key, flag] : core.raised_flags) {
    if (flag.was_set_twice) continue;
    core.report(Severity::kError, "unpaired-flag", flag.call,
                "this SetFlag has no WaitFlag, so it would release a wait of the next kernel");
  }
}

void order_pipes(Pipe from, Pipe to) {
  Core& core = *running_core;
  if (from == Pipe::kAll) return core.drain();
  core.wait_for(to, core.clock.after(lane_of(from)));
}

void pipe_barrier(const Call& call, Pipe pipe) {
  if (has_pipe(enter(call), pipe)) order_pipes(pipe, pipe);
}

int next_event_id(const Call& call, Pipe from, Pipe to, bool reserve) {
  Core& core = enter(call);
  uint8_t& reserved = core.reserved_event_ids[event_of(from, to)];
  if (reserved == 0xff) {
    core.fail("invalid-argument", call,
              format("all 8 event ids of %s are taken; ReleaseEventID gives one back",
                     name_of(from, to).c_str()));
  }
  const int id = __builtin_ctz(~reserved);
  if (reserve) reserved |= 1 << id;
  return id;
}

void release_event_id(const Call& call, Pipe from, Pipe to, int id) {
  Core& core = enter(call);
  core.reserved_event_ids[event_of(from, to)] &= ~(1 << checked_id(core, call, id));
}

}  // namespace comm_ops::sim
