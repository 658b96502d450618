// SetFlag, WaitFlag and PipeBarrier. Instructions run in program order here, so these only tell the
// sanitizer what the chip would order.
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

constexpr int kEventIds = 8;

int event_of(Pipe from, Pipe to) { return event_code(pipe_t(from), pipe_t(to)); }

std::string name_of(Pipe from, Pipe to) { return format("%s_%s", name_of(from), name_of(to)); }

// CANN drops a flag or barrier for pipes that this kind of core lacks.
bool has_pipe(const Core& core, Pipe pipe) {
  const bool cube_only = pipe == Pipe::kM || pipe == Pipe::kMte1 || pipe == Pipe::kFix;
  return core.is_cube ? pipe != Pipe::kV : !cube_only;
}

int flag_key(Core& core, const Call& call, Pipe from, Pipe to, int id) {
  if (id < 0 || id >= kEventIds) {
    core.fail("invalid-argument", call, format("%d is no event id; they go from 0 to 7", id));
  }
  return event_of(from, to) * kEventIds + id;
}

}  // namespace

void set_flag(const Call& call, Pipe from, Pipe to, int id) {
  Core& core = enter(call);
  if (!has_pipe(core, from) || !has_pipe(core, to)) return;
  const RaisedFlag flag = {call, core.clock.after(lane_of(from))};
  const auto [earlier, is_new] =
      core.raised_flags.emplace(flag_key(core, call, from, to, id), flag);
  if (is_new) return;
  core.report(
      Severity::kError, "unpaired-flag", call,
      format("flag %s %d is set twice with no WaitFlag between", name_of(from, to).c_str(), id),
      {core.place(earlier->second.call)});
}

void wait_flag(const Call& call, Pipe from, Pipe to, int id) {
  Core& core = enter(call);
  if (!has_pipe(core, from) || !has_pipe(core, to)) return;
  const auto flag = core.raised_flags.find(flag_key(core, call, from, to, id));
  if (flag == core.raised_flags.end()) {
    core.fail("unpaired-flag", call,
              format("deadlock: WaitFlag waits for flag %s %d, which no SetFlag has set",
                     name_of(from, to).c_str(), id));
  }
  core.wait_for(to, flag->second.ticks);
  core.raised_flags.erase(flag);
}

void check_flags_consumed(Core& core) {
  for (const auto& [key, flag] : core.raised_flags) {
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
  core.reserved_event_ids[event_of(from, to)] &=
      ~(1 << flag_key(core, call, from, to, id) % kEventIds);
}

}  // namespace comm_ops::sim
