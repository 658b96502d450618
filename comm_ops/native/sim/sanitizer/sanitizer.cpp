#include "sanitizer/sanitizer.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "core/machine.h"
#include "sanitizer/races.h"

namespace comm_ops::sim {
namespace {

// A rank does not poll for its own larger writes to an output or a peer, and they are most of all.
constexpr size_t kLargestOutboundFlag = 512;
// Bounds the memory that one line takes; the finding then counts no further.
constexpr size_t kMostUnwrittenReads = 4096;

// These count on over all communicators, so that their histories can meet in a later launch.
std::atomic<uint32_t> launches_so_far = 0;
std::atomic<Tick> ticks_so_far = 0;

Content::State fresh_state(const Range& range) {
  return !range.region || range.region->starts_unwritten() ? Content::kUnwritten : Content::kValues;
}

void add_sharer(Segment& segment, Access access) {
  // Nobody learns anything from a read, and a horizon of many ranks is large.
  if (!access.writes()) access.moment.others = {};
  for (Access& sharer : segment.sharers) {
    if (sharer.moment.agent != access.moment.agent || sharer.pipe != access.pipe ||
        sharer.kind != access.kind) {
      continue;
    }
    if (sharer.flag && access.flag && sharer.launch == access.launch) {
      access.flag->brought_news |= sharer.flag->brought_news;
    }
    sharer = std::move(access);
    return;
  }
  segment.sharers.push_back(std::move(access));
}

// Whether a write refills a buffer of its core too early for the reader of the last filling. The
// flag that cures this race orders the two fillings as well, so they need no finding of their own.
bool overtakes_a_reader(const Segment& segment, const Access& write) {
  const Access& filling = *segment.write;
  if (!write.writes() || write.pipe != filling.pipe) return false;
  return std::any_of(segment.sharers.begin(), segment.sharers.end(), [&](const Access& read) {
    return read.lane() != kScalarLane && read.pipe != write.pipe &&
           read.moment.knows(filling.moment.agent, filling.lane()) >= filling.tick &&
           write.moment.knows(read.moment.agent, read.lane()) < read.tick;
  });
}

}  // namespace

Sanitizer::Sanitizer(Machine& machine)
    : machine_(machine),
      launch_(++launches_so_far),
      first_tick_(ticks_so_far),
      scalar_caches_(machine.findings),
      repeated_values_(machine.findings) {
  Horizon known;
  for (RankGroup& group : machine.groups) {
    WindowHistory& history = group.windows.history;
    history.renumber(machine.job.identity(), group.members);
    known = known.joined(history.horizon);
    last_sequence_ = std::max(last_sequence_, history.last_sequence);
  }
  for (Core& core : machine.cores) core.clock.start(core.clock.agent(), first_tick_, known);
}

void Sanitizer::block_started(Core& core) {
  local_[core.clock.agent() % kAgentsPerRank] = {};
  scalar_caches_.clean(core.clock.agent(), 0);
}

Access Sanitizer::describe(const Issued& instruction, const Range& range, AccessKind kind) {
  const CoreClock& clock = instruction.core.clock;
  Moment moment = {clock.agent(), clock.known(lane_of(instruction.pipe)), {}};
  if (range.region) moment.others = clock.horizon();
  // Scalar stores to UB are the only scalar work that a later instruction can overtake.
  if (range.region || machine_.launch.auto_sync)
    moment.own[kScalarLane] = clock.issued()[kScalarLane];
  return {instruction.call,       instruction.pipe, kind,    instruction.flow.through_cache,
          instruction.core.block, instruction.tick, launch_, ++last_sequence_,
          std::move(moment),      nullptr};
}

Shadow& Sanitizer::shadow_of(int agent, const Range& range) {
  if (range.region == nullptr) return local_[agent % kAgentsPerRank][static_cast<int>(range.space)];
  return range.region->is_window() ? range.region->group->windows.history.shadow : global_;
}

std::string Sanitizer::name_range(const Access& access, uintptr_t begin, uintptr_t end) const {
  if (const Region* region = machine_.regions.holding(begin)) return region->describe(begin, end);
  for (const Core& core : machine_.cores) {
    if (core.clock.agent() != access.moment.agent) continue;
    const Space space = core.memories.space_of(begin);
    const LocalMemory& memory = core.memories[space];
    return format("bytes %zu..%zu of %s", memory.offset_of(begin), memory.offset_of(end),
                  name_of(space));
  }
  return "memory";
}

bool Sanitizer::is_ordered(Core* core, const Access& earlier, const Access& later) {
  if (later.moment.knows(earlier.moment.agent, earlier.lane()) >= earlier.tick) return true;
  if (earlier.moment.agent != later.moment.agent) return false;
  if (earlier.pipe == later.pipe && earlier.tick == later.tick) return true;
  if (earlier.lane() == kScalarLane) return later.lane() == kScalarLane || !earlier.writes();
  // The compiler adds no flags on a cube core.
  const bool adds_flags = machine_.launch.auto_sync && core != nullptr && !core->is_cube;
  if (later.lane() != kScalarLane || !adds_flags) return false;
  if (earlier.by_matmul_server()) return false;
  // The compiler sees this dependency, and puts a flag right before the scalar access. So the
  // scalar unit waits for all that the other pipe has been given, which orders what follows.
  core->wait_for(Pipe::kS, core->clock.after(earlier.lane()));
  return true;
}

void Sanitizer::check_pair(Core* core, const Access& earlier, const Access& later,
                           const Range& overlap, const uint8_t* incoming) {
  if (earlier.kind == later.kind && earlier.kind != AccessKind::kWrite) return;
  if (earlier.rank() != machine_.rank && later.rank() != machine_.rank) {
    // Two ranks that write to a third one's window do not hear of each other.
    const Windows& windows = overlap.region->group->windows;
    if (earlier.rank() == later.rank() || !windows.belongs_to(windows.rank(), overlap.begin, 1)) {
      return;
    }
  }
  const bool ordered = is_ordered(core, earlier, later);
  if (!later.writes() && (ordered || later.flag) &&
      (earlier.through_cache || later.through_cache)) {
    scalar_caches_.check_visible(earlier, later, overlap.begin, ordered);
  }
  if (later.flag && earlier.launch != later.launch) later.flag->stale_write = earlier;
  if (ordered) return;

  std::string memory = name_range(later, overlap.begin, overlap.end);
  const bool between_cores =
      earlier.moment.agent != later.moment.agent && !earlier.by_turn() && !later.by_turn();
  const bool polls_itself =
      later.flag && later.flag->races_own_pipe && earlier.writes() && !earlier.by_turn();
  if (polls_itself || (between_cores && earlier.writes() != later.writes())) {
    if (later.flag) {
      later.flag->writers.push_back(completion(earlier));
      later.flag->brought_news |= earlier.launch == later.launch;
    }
    return flags_.hold_back(earlier, later, std::move(memory), overlap.region);
  }
  Finding race = describe_race(earlier, later, memory, overlap.region, machine_.rank);
  if (earlier.kind != AccessKind::kWrite || later.kind != AccessKind::kWrite ||
      earlier.by_server() || is_late_product(earlier) || is_late_product(later)) {
    return machine_.findings.add(std::move(race));
  }
  // Tails are often handled by overlapping stores, which is sound if they store the same.
  repeated_values_.judge(std::move(race), "; both stored the same values this time", core, overlap,
                         incoming);
}

template <class Inspect>
void Sanitizer::record(Core* core, const Access& access, const Range& range,
                       const uint8_t* incoming, Inspect&& inspect) {
  const Region* region = range.region;
  if (region && (region->role == Role::kInput || region->role == Role::kMemory)) {
    if (access.writes()) note_input_store(core, access, range, incoming);
    if (defer_input_read(access, range)) return;
  }
  if (region && access.writes() && !access.by_turn()) keep_old_bytes(access, range);
  if (region && region->is_window() && access.writes()) note_window_write(access, range);
  Shadow& shadow = shadow_of(access.moment.agent, range);
  shadow.for_each(range.begin, range.end, fresh_state(range),
                  [&](uintptr_t begin, Segment& segment) {
                    const Range overlap(begin, segment.end, region);
                    const uint8_t* part = incoming ? incoming + (begin - range.begin) : nullptr;
                    if (segment.write && (region || !overtakes_a_reader(segment, access)))
                      check_pair(core, *segment.write, access, overlap, part);
                    for (const Access& sharer : segment.sharers)
                      check_pair(core, sharer, access, overlap, part);
                    inspect(begin, segment);
                    if (access.kind != AccessKind::kWrite) add_sharer(segment, access);
                  });
  if (access.kind == AccessKind::kWrite) shadow.overwrite(range.begin, range.end, access);
  if (access.through_cache && core) scalar_caches_.note_access(access, range);
}

void Sanitizer::keep_old_bytes(const Access& write, const Range& range) {
  // The host may clear a whole heap.
  if (write.block == kHostBlock && !write.signal) return;
  const Region& region = *range.region;
  const bool is_mine = write.rank() == machine_.rank;
  // The writes of other ranks land together, when the ranks have met.
  if (is_mine) landings_ += 2;
  const Windows* windows = region.is_window() ? &region.group->windows : nullptr;
  const bool is_outbound = windows ? !windows->belongs_to(windows->rank(), range.begin, 1)
                                   : region.role == Role::kOutput;
  if (is_mine && is_outbound && range.end - range.begin > kLargestOutboundFlag) return;
  flags_.past.note(write, range.begin, range.end, landings_ + !is_mine);
}

void Sanitizer::record_plainly(const Access& access, const Range& range) {
  record(nullptr, access, range, nullptr, [](uintptr_t, Segment&) {});
}

void Sanitizer::store_made(const Core& core, const ComingStore& store) {
  repeated_values_.store_made(core);
  scalar_caches_.store_made(core.clock.agent(),
                            hash_of_bytes(store.data, store.bytes) != store.old_hash);
}

void Sanitizer::touched(Issued& instruction, const Touch& touch) {
  if (instruction.flow.awaits_signal) return;
  if (touch.kind == AccessKind::kRead) return read(instruction, touch.range, touch.operand);
  write(instruction, touch.range, touch.kind, touch.incoming);
}

void Sanitizer::ordered(const Ordered& order) {
  CoreClock& clock = order.core.clock;
  clock.wait_for(lane_of(order.to), order.from.same_core);
  if (order.from.other_agents) clock.acquire(*order.from.other_agents);
}

void Sanitizer::look_for_flag(Issued& instruction, Access& read, const Range& range) {
  read.stack_depth = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) % Worker::kStackBytes;
  // A core may signal to every rank, its own too, and then poll for all with no flag between its
  // pipes.
  const bool may_poll_itself = instruction.flow.may_read_flag && range.region->is_window() &&
                               (read.pipe != Pipe::kS || !machine_.launch.auto_sync);
  Racers racers;
  shadow_of(read.moment.agent, range)
      .for_each_write(range.begin, range.end, [&](const Access& write) {
        if (write.by_turn() || read.moment.knows(write.moment.agent, write.lane()) >= write.tick)
          return;
        if (write.moment.agent != read.moment.agent) racers.others = true;
        if (write.moment.agent == read.moment.agent && may_poll_itself) racers.own_pipe = true;
      });
  flags_.examine(instruction, read, range, racers);
}

void Sanitizer::read(Issued& instruction, const Range& range, int operand) {
  Core& core = instruction.core;
  Dataflow& flow = instruction.flow;
  Access access = describe(instruction, range, AccessKind::kRead);
  if (range.region == nullptr) {
    access.is_after_free = flow.reads_given_back;
    flags_.find_copies(core, range.begin, range.end, flow.flags);
  } else {
    look_for_flag(instruction, access, range);
  }

  operand = std::min(operand, Dataflow::kSources - 1);
  Dataflow::Source& source = flow.sources[operand];
  const auto add_garbage = [&](uintptr_t begin, uintptr_t end, const Call& origin) {
    const size_t size = range.element_bytes;
    flow.garbage.push_back(
        {(begin - range.begin) / size, (end - range.begin + size - 1) / size, origin});
  };
  record(&core, access, range, nullptr, [&](uintptr_t begin, const Segment& segment) {
    const Content& content = segment.content;
    source.has_other |= content.state != Content::kUnwritten;
    if (content.state == Content::kValues) return;
    if (flow.every_element_counts) {
      return report_garbage(access, content, range.region,
                            format("%s uses %s, which ", access.call.api,
                                   name_range(access, begin, segment.end).c_str()));
    }
    if (content.state == Content::kUnwritten && !std::exchange(source.has_unwritten, true)) {
      source.begin = begin;
      source.end = segment.end;
    }
    flow.suspects |= content.suspects;
    add_garbage(begin, segment.end,
                content.state == Content::kGarbage ? content.origin : access.call);
  });
  if (instruction.pipe == Pipe::kV && source.has_unwritten && !source.has_other)
    flow.suspects |= suspect(access.call, operand);
  if (flow.overhang > 0)
    add_garbage(range.end, range.end + std::exchange(flow.overhang, 0), access.call);
  if (instruction.pipe == Pipe::kS) flags_.confirm(core, flow.flags);
}

void Sanitizer::write(Issued& instruction, const Range& range, AccessKind kind,
                      const uint8_t* incoming) {
  Dataflow& flow = instruction.flow;
  Access access = describe(instruction, range, kind);
  if (range.region) access.signal = flow.signal;
  record(&instruction.core, access, range, incoming, [&](uintptr_t begin, Segment& segment) {
    if (kind != AccessKind::kAtomic) return;
    flow.suspects |= segment.content.suspects;
    if (segment.content.state != Content::kUnwritten) return;
    report_garbage(access, segment.content, range.region,
                   format("%s accumulates into %s, which ", access.call.api,
                          name_range(access, begin, segment.end).c_str()));
    segment.content = {};
  });
  if (range.region == nullptr)
    flags_.note_copies(instruction.core, range.begin, range.end, flow.flags);

  // Other ranks are not told what is garbage, so in a window nothing is.
  if (range.region && range.region->is_window()) flow.forget();
  for (const auto& [first, end, origin] : flow.garbage) {
    const size_t limit = range.end - range.begin;
    const size_t from = std::min(first * range.element_bytes, limit);
    const size_t to = std::min(end * range.element_bytes, limit);
    if (from == to) {
      flow.lost |= flow.suspects;
      continue;
    }
    shadow_of(access.moment.agent, range)
        .set_content(range.begin + from, range.begin + to,
                     {Content::kGarbage, origin, flow.suspects});
  }
  flow.garbage.clear();
}

void Sanitizer::retired(Issued& instruction) {
  // What was read and not written has gone to a register.
  instruction.flow.forget();
  lose_track(instruction.flow.lost);
  for (int operand = 0; operand < Dataflow::kSources; ++operand) {
    const Dataflow::Source& source = instruction.flow.sources[operand];
    if (!source.has_unwritten && !source.has_other) continue;
    if (instruction.pipe != Pipe::kV) {
      if (!source.has_other) report_unwritten(unwritten_read(instruction, source));
      continue;
    }
    VectorOperand& seen = vector_operand(instruction.call, operand);
    seen.has_had_values |= source.has_other;
    if (!source.has_other && seen.unwritten.size() < kMostUnwrittenReads) {
      seen.unwritten.push_back(unwritten_read(instruction, source));
    }
  }
}

Sanitizer::VectorOperand& Sanitizer::vector_operand(const Call& call, int operand) {
  return vector_operands_[{call.site.line, operand, call.site.file}];
}

// Operands share a bit once there are too many, which can only add findings.
Suspects Sanitizer::suspect(const Call& call, int operand) {
  Suspects& bit = vector_operand(call, operand).suspect;
  if (bit == 0) bit = Suspects{1} << suspect_count_++ % (8 * sizeof bit);
  return bit;
}

void Sanitizer::lose_track(const Core& core, const Range& range) {
  if (suspect_count_ == 0) return;
  shadow_of(core.clock.agent(), range)
      .for_each(range.begin, range.end, fresh_state(range),
                [&](uintptr_t, const Segment& segment) { lose_track(segment.content.suspects); });
}

Sanitizer::UnwrittenRead Sanitizer::unwritten_read(const Issued& instruction,
                                                   const Dataflow::Source& source) {
  return {describe(instruction, {source.begin, source.end, nullptr}, AccessKind::kRead),
          source.begin, source.end};
}

void Sanitizer::report_unwritten(const UnwrittenRead& read) {
  report_garbage(read.access, {Content::kUnwritten}, machine_.regions.holding(read.begin),
                 format("%s reads %s, which ", read.access.call.api,
                        name_range(read.access, read.begin, read.end).c_str()));
}

// Kernels compute on whole tiles, so at a tail some calls of a line, or some cores, get only
// padding. That passes as long as its garbage can be followed. A line that never gets a value is a
// mistake.
void Sanitizer::check_vector_operands() {
  for (const auto& [site, operand] : vector_operands_) {
    if (operand.has_had_values && !(operand.suspect & lost_)) continue;
    for (const UnwrittenRead& read : operand.unwritten) report_unwritten(read);
  }
}

void Sanitizer::report_garbage(const Access& user, const Content& content, const Region* region,
                               const std::string& message) {
  Finding finding = {
      "uninitialized", Severity::kError, message, {place_of(user)}, {subject_of(region)}};
  finding.steers = user.pipe == Pipe::kS && !user.by_server();
  if (content.state == Content::kUnwritten) {
    finding.message += "were never written";
  } else {
    // A high-level call leaves its scratch as garbage whose origin has this name.
    finding.message += format(std::strstr(content.origin.api, "'s scratch space")
                                  ? "come from bytes that were lost when they served as %s"
                                  : "come from bytes that were never written when %s read them",
                              content.origin.api);
    Access origin = user;
    origin.call = content.origin;
    origin.kind = AccessKind::kRead;
    origin.pipe = Pipe::kAll;
    finding.places.insert(finding.places.begin(), place_of(origin));
    if (user.by_server()) finding.places.front().core = "one of its cores";
  }
  machine_.findings.add(std::move(finding), true);
}

void Sanitizer::discarded(Core& core, const Range& range) {
  shadow_of(core.clock.agent(), range).set_content(range.begin, range.end, {Content::kUnwritten});
}

Access Sanitizer::describe(const Call& call, AccessKind kind, Pipe pipe, const Moment& server) {
  return {call,   pipe,   kind, false, 0, server.own[lane_of(pipe)], launch_, ++last_sequence_,
          server, nullptr};
}

bool Sanitizer::server_access(const Call& call, AccessKind kind, Pipe pipe, const Moment& moment,
                              const Range& range) {
  if (range.region->is_window()) range.region->group->windows.note_use();
  bool has_written = false;
  record(nullptr, describe(call, kind, pipe, moment), range, nullptr,
         [&](uintptr_t, const Segment& segment) {
           has_written |= segment.content.state != Content::kUnwritten;
           if (kind == AccessKind::kRead) lose_track(segment.content.suspects);
         });
  return kind != AccessKind::kRead || has_written || !range.region->starts_unwritten();
}

std::vector<Dataflow::Garbage> Sanitizer::garbage_in(const Range& range, const Call* reader) {
  std::vector<Dataflow::Garbage> garbage;
  shadow_of(0, range).for_each(
      range.begin, range.end, fresh_state(range), [&](uintptr_t begin, const Segment& segment) {
        const auto& [state, origin, suspects] = segment.content;
        if (state == Content::kValues || (state == Content::kUnwritten && !reader)) return;
        garbage.push_back({begin - range.begin, segment.end - range.begin,
                           state == Content::kGarbage ? origin : *reader});
      });
  return garbage;
}

void Sanitizer::mark_garbage(const Range& range, const std::vector<Dataflow::Garbage>& garbage) {
  // Other ranks are not told what is garbage, so in a window nothing is.
  if (range.region && range.region->is_window()) return;
  for (const auto& [first, end, origin] : garbage) {
    const uintptr_t from = range.begin + first, to = std::min(range.begin + end, range.end);
    if (from < to) global_.set_content(from, to, {Content::kGarbage, origin});
  }
}

void Sanitizer::report_unwritten_send(const Call& call, const Moment& moment, const Range& range) {
  report_garbage(describe(call, AccessKind::kRead, Pipe::kS, moment), {Content::kUnwritten},
                 range.region,
                 format("%s sends %s, which ", call.api,
                        range.region->describe(range.begin, range.end).c_str()));
}

void Sanitizer::check_early_send(const Call& call, const Moment& early, const Moment& due,
                                 const Range& range) {
  shadow_of(due.agent, range).for_each_write(range.begin, range.end, [&](const Access& write) {
    const auto precedes = [&](const Moment& moment) {
      return moment.knows(write.moment.agent, write.lane()) >= write.tick;
    };
    // One that is late for its own turn too is a plain race.
    if (precedes(early) || !precedes(due)) return;
    machine_.findings.add(
        {"sent-early",
         Severity::kError,
         format("%s may be sent before they are written: ascend910b's server copies a float16 or "
                "bfloat16 AllGather's data during the turn before. Finish the write before that "
                "turn's Commit, or give this turn an AllGather call of its own, after the write",
                range.region->describe(range.begin, range.end).c_str()),
         {place_of(write), place_of(describe(call, AccessKind::kRead, Pipe::kS, due))},
         {subject_of(range.region)}});
  });
}

void Sanitizer::check_results() {
  for (const auto& [begin, segment] : global_.segments()) {
    if (segment.content.state != Content::kGarbage) continue;
    const Region* region = machine_.regions.holding(begin);
    if (!region->is_result()) continue;
    const auto update = std::find_if(segment.sharers.begin(), segment.sharers.end(),
                                     [](const Access& access) { return access.writes(); });
    // An earlier launch has left it.
    if (!segment.write && update == segment.sharers.end()) continue;
    const Access& store = segment.write ? *segment.write : *update;
    report_garbage(store, segment.content, nullptr, region->describe(begin, segment.end) + ' ');
  }
}

void Sanitizer::save_history() {
  std::vector<Moment> moments;
  Tick last_tick = first_tick_;
  for (const RankGroup& group : machine_.groups) {
    moments.push_back({0, {}, group.server.horizon()});
    last_tick = std::max(last_tick, first_tick_ + group.server.ticks());
  }
  for (const Core& core : machine_.cores) {
    const Ticks& issued = core.clock.issued();
    moments.push_back({core.clock.agent(), issued, core.clock.horizon()});
    last_tick = std::max(last_tick, *std::max_element(issued.begin(), issued.end()));
  }
  const Horizon known = join(moments);
  for (RankGroup& group : machine_.groups) {
    group.windows.history.horizon = known;
    group.windows.history.last_sequence = last_sequence_;
  }
  ticks_so_far += last_tick - first_tick_;
}

void Sanitizer::finish(bool completed) {
  check_vector_operands();
  repeated_values_.finish();
  scalar_caches_.finish();
  flags_.report(machine_, launch_, completed);
  if (completed) check_results();
  if (machine_.uses_windows()) save_history();
}

}  // namespace comm_ops::sim
