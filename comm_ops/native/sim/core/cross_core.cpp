#include "core/cross_core.h"

#include <cstring>
#include <utility>

#include "core/scratch_space.h"

namespace comm_ops::sim {
namespace {

using Party = CrossCoreSync::Party;

constexpr size_t kMostPendingSignals = 15;
constexpr std::pair<bool, int> kAnyBlock = {false, -1};

Party all_of_kind(const Machine& machine, bool cube) {
  return cube ? Party{0, machine.blocks_of_kind(true)}
              : Party{0, 0, 0, machine.blocks_of_kind(false)};
}

void barrier(Core& core, const Call& call, const Party& party) {
  CrossCoreSync& sync = core.machine->cross_core;
  const int id = CrossCoreSync::kBarrierId + (party.cubes > 0);
  core.drain();
  sync.signal(core, call, kScalarLane, id, party, party, id);
  core.awaited = "waits for the other cores";
  sync.wait(core, id, WaitKind::kBarrier);
}

int block_flag_id(int block, int id) { return CrossCoreSync::kFirstBlockFlagId + block * 256 + id; }

// On A2 and A3 an id keeps its lowest four bits.
int flag_id_on_chip(Core& core, const Call& call, int id) {
  if (id == (id & 15) || core.machine->is_a5()) return id;
  core.report(Severity::kWarning, "narrowed", call,
              format("%s is given %d for its id, which has 4 bits, so it becomes %d", call.api, id,
                     id & 15));
  return id & 15;
}

// CANN's calls copy their counters to UB and back. The waiting itself does not go through them
// here.
void use_counters(Instruction& instruction, const View& counters, const View& scratch, int count) {
  instruction.flow.every_element_counts = true;
  instruction.flow.may_poll = false;
  spoil_if_it_fits(instruction, scratch, count * kBlockBytes);
  instruction.reach(counters, 0, count * kBlockBytes, AccessKind::kRead);
}

// It must have been zeroed.
int32_t read_counter(Instruction& instruction, const View& counters, int index) {
  int32_t value = 0;
  std::memcpy(&value, counters.data + index * kBlockBytes,
              instruction.read(counters, index * kBlockBytes, sizeof value));
  return value;
}

}  // namespace

void CrossCoreSync::signal(Core& core, const Call& call, Lane lane, int id, const Party& senders,
                           const Party& receivers, int received_id) {
  Channel& channel =
      channels_[std::tuple_cat(senders.key(), std::make_tuple(id, receivers.cubes > 0))];
  channel[{core.is_cube, core.block}].push_back({&core, call, core.clock.release(lane)});
  if (static_cast<int>(channel.size()) < senders.cubes + senders.vectors) return;

  std::vector<Moment> moments;
  for (auto sender = channel.begin(); sender != channel.end();) {
    moments.push_back(std::move(sender->second.front().moment));
    sender->second.pop_front();
    sender = sender->second.empty() ? channel.erase(sender) : std::next(sender);
  }
  deliver(receivers, received_id, {&core, call, machine_.publish(moments)});
}

void CrossCoreSync::deliver(const Party& receivers, int id, const Token& token) {
  const auto give = [&](Block block) {
    std::deque<Token>& tokens = tokens_[{block, id}];
    tokens.push_back(token);
    for (Core* waiter : std::exchange(waiters_[&tokens], {})) machine_.scheduler.wake(*waiter);
    if (tokens.size() == kMostPendingSignals + 1 && id < kBarrierId) {
      token.sender->report(Severity::kError, "unpaired-flag", token.call,
                           format("cross-core flag %d can be set more than 15 times ahead of its "
                                  "waits, which overflows its counter",
                                  id));
    }
  };
  for (int i = 0; i < receivers.cubes; ++i) give({true, receivers.first_cube + i});
  for (int i = 0; i < receivers.vectors; ++i) give({false, receivers.first_vector + i});
}

void CrossCoreSync::take(Core& core, std::deque<Token>& tokens, WaitKind kind) {
  while (tokens.empty()) {
    waiters_[&tokens].push_back(&core);
    machine_.scheduler.wait(core, kind);
  }
  core.wait_for(tokens.front().horizon);
  tokens.pop_front();
}

void CrossCoreSync::wait(Core& core, int id, WaitKind kind) {
  take(core, tokens_[{{core.is_cube, core.block}, id}], kind);
}

void CrossCoreSync::set_block_flag(Core& core, const Call& call, int id) {
  deliver({0, 0, kAnyBlock.second, 1}, id,
          {&core, call, machine_.publish({core.clock.release(kScalarLane)})});
}

void CrossCoreSync::wait_block_flag(Core& core, int id) {
  take(core, tokens_[{kAnyBlock, id}], WaitKind::kFlag);
}

void CrossCoreSync::check_consumed() {
  const char* const message =
      "a cross-core flag is set and never waited for, so it would release a "
      "wait of the next kernel";
  for (const auto& [key, tokens] : tokens_) {
    const int last_turn = block_flag_id(machine_.launch.block_dim - 1, kNextBlockEvent);
    if (tokens.empty() || key.second == last_turn) continue;
    tokens.front().sender->report(Severity::kError, "unpaired-flag", tokens.front().call, message);
  }
  for (const auto& [key, channel] : channels_) {
    if (channel.empty()) continue;
    const Signal& signal = channel.begin()->second.front();
    signal.core->report(Severity::kError, "unpaired-flag", signal.call, message);
  }
}

void sync_all(const Call& call, bool vector_cores_only) {
  Core& core = enter(call);
  const Machine& machine = *core.machine;
  if (vector_cores_only) {
    if (!core.is_cube) barrier(core, call, all_of_kind(machine, false));
    return;
  }
  if (machine.blocks_of_kind(true) == 0) {
    core.fail("deadlock", call,
              "deadlock: SyncAll<false> waits for cube cores, and this kernel runs "
              "on vector cores only; use SyncAll<true>");
  }
  barrier(core, call, {0, machine.blocks_of_kind(true), 0, machine.blocks_of_kind(false)});
}

void sync_all_through_gm(const Call& call, const View& counters, const View& scratch, int cores) {
  Core& core = enter(call);
  if (core.is_cube) return;
  if (cores == 0) cores = core.machine->blocks_of_kind(false);
  if (core.block >= cores) return;
  core.drain();
  {
    Instruction instruction(core, call, Pipe::kMte2);
    use_counters(instruction, counters, scratch, cores);
    const int32_t barriers = read_counter(instruction, counters, core.block) + 1u;
    // The vendor's samples pass their counters as an input, which a check would find changed.
    const Region* region =
        core.machine->regions.holding(reinterpret_cast<uintptr_t>(counters.data));
    if (region != nullptr && region->role != Role::kInput) {
      const size_t own = core.block * kBlockBytes;
      const auto* bytes = reinterpret_cast<const uint8_t*>(&barriers);
      std::memcpy(counters.data + own, bytes,
                  instruction.write(counters, own, sizeof barriers, bytes));
    }
  }
  barrier(core, call, {0, 0, 0, cores});
}

void set_cross_core_flag(const Call& call, int mode, Pipe pipe, int id) {
  Core& core = enter(call);
  Machine& machine = *core.machine;
  constexpr int kIds = 16;
  id = flag_id_on_chip(core, call, id);
  if (id >= (mode == 4 && core.is_cube ? 2 * kIds : kIds)) {
    core.fail("invalid-argument", call, format("%d is no cross-core flag id; they end at 15", id));
  }
  const int per_group = machine.vector_blocks_per_group();
  if (mode >= 2 && (per_group == 0 || machine.blocks_of_kind(true) == 0)) {
    core.fail("invalid-argument", call,
              format("mode %d joins cube and vector cores, so the kernel type must be "
                     "KERNEL_TYPE_MIX_AIC_1_1 or _1_2",
                     mode));
  }
  const auto send = [&](const Party& senders, const Party& receivers, int received_id) {
    machine.cross_core.signal(core, call, lane_of(pipe), id + 32 * (mode == 1), senders, receivers,
                              received_id);
  };
  if (pipe == Pipe::kAll) core.drain();
  if (mode == 0)
    return send(all_of_kind(machine, core.is_cube), all_of_kind(machine, core.is_cube), id);

  const int group = core.is_cube ? core.block : core.block / per_group;
  const Party cube = {group, 1};
  const Party vectors = {0, 0, group * per_group, per_group};
  if (mode == 1) {
    if (!core.is_cube) send(vectors, vectors, id);
  } else if (mode == 2) {
    core.is_cube ? send(cube, vectors, id) : send(vectors, cube, id);
  } else if (core.is_cube) {
    send(cube, {0, 0, vectors.first_vector + id / kIds, 1}, id % kIds);
  } else {
    send({0, 0, core.block, 1}, cube, id + kIds * core.identity.sub_block);
  }
}

void wait_cross_core_flag(const Call& call, int id) {
  Core& core = enter(call);
  id = flag_id_on_chip(core, call, id);
  core.awaited = format("waits for cross-core flag %d", id);
  core.machine->cross_core.wait(core, id, WaitKind::kFlag);
}

void use_block_flag_memory(const Call& call, const View& flag, const View& scratch, bool sets) {
  Core& core = enter(call);
  if (core.is_cube) return;
  core.drain();
  Instruction instruction(core, call, Pipe::kMte2);
  use_counters(instruction, flag, scratch, 1);
  if (!sets) return;
  int32_t unwritten;
  poison(reinterpret_cast<uint8_t*>(&unwritten), sizeof unwritten);
  if (const int32_t value = read_counter(instruction, flag, 0); value != 0 && value != unwritten) {
    core.report(Severity::kError, "invalid-argument", call,
                format("%s finds %d in its flag in GM, and a chip would wait for a 0 there; zero "
                       "its workspace, and keep no other data in it",
                       call.api, value));
  }
}

void use_turn_memory(const Call& call, const View& counters, const View& scratch) {
  Core& core = enter(call);
  core.drain();
  Instruction instruction(core, call, Pipe::kMte2);
  use_counters(instruction, counters, scratch, core.identity.block_count);
  core.drain();
}

void set_block_flag(const Call& call, int block, int id) {
  Core& core = enter(call);
  if (core.is_cube) return;
  core.drain();
  core.machine->cross_core.set_block_flag(core, call, block_flag_id(block, id));
}

void wait_block_flag(const Call& call, int block, int id) {
  Core& core = enter(call);
  if (core.is_cube) return;
  core.drain();
  core.awaited = format("waits for event %d of block %d", id, block);
  core.machine->cross_core.wait_block_flag(core, block_flag_id(block, id));
}

}  // namespace comm_ops::sim
