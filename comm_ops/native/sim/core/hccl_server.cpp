#include "core/hccl_server.h"

#include <utility>

#include "core/machine.h"

namespace comm_ops::sim {
namespace {

// Each Query that comes back empty costs a meeting of all ranks, so fewer of them make a deadlock.
constexpr uint64_t kQueryWeight = 1 << 10;

}  // namespace

void HcclServer::check_bounds(Core& core, const Turn& turn, int repetition) {
  const std::vector<Piece> sent = turn.batch ? std::vector{turn.batch->items()} : turn.plan.sent;
  for (const bool sends : {true, false}) {
    for (const Piece& piece : sends ? sent : turn.plan.received) {
      const uintptr_t begin = piece.begin();
      const Region* region = machine_.regions.holding(begin);
      if (piece.bytes <= (region ? region->end - begin : 0)) continue;
      core.fail("out-of-bounds", turn.call,
                format("turn %d of %s would %s %s", repetition + 1, turn.call.api,
                       turn.batch ? "read its items from"
                       : sends    ? "send"
                                  : "receive into",
                       machine_.regions.describe_stray(begin, begin + piece.bytes).c_str()));
    }
  }
}

// The server cannot wait for a peer's window as a core does, so the core gets it ready.
void HcclServer::fetch_sources(Core& core, const Turn& turn) {
  const auto fetch = [&](const std::vector<Piece>& pieces) {
    for (const Piece& piece : pieces) {
      RankGroup* owner = piece.bytes > 0 ? machine_.regions.holding(piece.begin())->group : nullptr;
      if (owner) owner->traffic.fetch(core, piece.begin(), piece.bytes);
    }
  };
  if (!turn.batch) return fetch(turn.plan.sent);
  fetch({turn.batch->items()});
  fetch(turn.batch->sources());
}

void HcclServer::prepare(HcclClient& client, const Call& call, const Transfer& transfer) {
  Core& core = *client.core;
  if (client.handles.empty()) {
    for (const HcclClient& earlier : clients_) {
      if (earlier.core == &core) client.first_task += earlier.handles.size();
    }
    if (client.drives) client.first_task = tasks_.size();
  }
  client.handles.push_back({call, transfer.repeat});
  if (!client.drives) return;

  if (driver_ != nullptr && driver_ != &client && !driver_->finalize) {
    core.fail("hccl-usage", call,
              "two Hccl objects drive the server at once: use one per core, and on vector cores or "
              "cube cores only, unless its HcclServerConfig names one kind",
              {driver_->core->place(tasks_.back().call)});
  }
  driver_ = &client;
  tasks_.push_back({call, static_cast<int>(turns_.size()), transfer.repeat});
  for (int repetition = 0; repetition < transfer.repeat; ++repetition) {
    const bool is_batch = transfer.collective == Collective::kBatchWrite;
    TurnPlan plan(transfer, repetition, group_.size());
    const bool is_early = machine_.sanitizer && may_read_early(client, plan, repetition);
    turns_.push_back({call, std::move(plan), ticks() + (is_batch ? transfer.count : 1)});
    turns_.back().follows = std::exchange(next_follows_, {});
    if (is_early) turns_.back().read_early = join({core.clock.release(kScalarLane)});
    if (is_batch) turns_.back().batch.emplace(machine_, group_, core, call, transfer);
    check_bounds(core, turns_.back(), repetition);
    fetch_sources(core, turns_.back());
  }
}

// ascend910b's server splits its window in two. During an AllGather of 16-bit floats it fills the
// other half for the next turn, if that is alike, fits, and has been prepared by then.
bool HcclServer::may_read_early(const HcclClient& client, const TurnPlan& plan,
                                int repetition) const {
  const bool opens_session = repetition == 0 && client.handles.size() == 1;
  if (!machine_.launch.chip.is_a2() || opens_session) return false;
  const TurnPlan& before = turns_.back().plan;
  const int type = plan.shape.data_type;
  if (type != HCCL_DATA_TYPE_FP16 && type != HCCL_DATA_TYPE_BFP16) return false;
  for (const TurnShape& shape : {before.shape, plan.shape}) {
    if (shape.collective != Collective::kAllGather || shape.data_type != type) return false;
  }
  const size_t half = group_.windows.window_bytes() / 2;
  if (before.sent.front().bytes >= half || plan.sent.front().bytes > half) return false;
  const Moment end = moment(ticks(), {});
  return client.core->clock.horizon().of(end.agent)[kScalarLane] < end.own[kScalarLane];
}

// The early copy follows the Commit of the turn before, but neither that turn's end nor its own
// Commit.
void HcclServer::check_early_read(int index) {
  const Turn &before = turns_[index - 1], &turn = turns_[index];
  const Piece& sent = turn.plan.sent.front();
  const Range range(sent.begin(), sent.begin() + sent.bytes,
                    machine_.regions.holding(sent.begin()));
  const Moment early = moment(before.last_tick - 1, before.start.joined(*turn.read_early));
  machine_.sanitizer->check_early_send(turn.call, early, moment(turn.last_tick, turn.horizon),
                                       range);
}

Moment HcclServer::moment(Tick ticks, const Horizon& known) const {
  Moment moment = {machine_.rank * kAgentsPerRank + kFirstServerAgent + group_.index, {}, known};
  moment.own[kScalarLane] = moment.own[kMte3Lane] =
      (machine_.sanitizer ? machine_.sanitizer->first_tick() : 0) + ticks;
  return moment;
}

Moment HcclServer::start_of_batch(const Turn& turn) const {
  return moment(turn.last_tick - turn.batch->size(), turn.horizon);
}

void HcclServer::commit(Core& core, int task) {
  const int number = tasks_[task].first_turn + tasks_[task].commits++;
  Turn& turn = turns_[number];
  turn.committed = true;
  machine_.tell(&Observer::turn_issued, IssuedTurn{turn.call, group_.index, number});
  turn.horizon = machine_.publish({core.clock.release(kScalarLane)});
  release_turns();
}

const HcclClient* HcclServer::client_on(const Core& core) const {
  const auto client = std::find_if(clients_.rbegin(), clients_.rend(),
                                   [&](const HcclClient& each) { return each.core == &core; });
  return client == clients_.rend() ? nullptr : &*client;
}

void HcclServer::release_turns() {
  while (released_ < static_cast<int>(turns_.size()) && turns_[released_].committed) {
    Turn& turn = turns_[released_];
    for (; !turn.follows.empty(); turn.follows.pop_back()) {
      const auto& [other, number] = turn.follows.back();
      if (number >= static_cast<int>(other->tasks_.size())) return;
      const Task& task = other->tasks_[number];
      if (other->finished_turns(number) < task.repeat) return;
      turn.horizon = turn.horizon.joined(other->turns_[task.first_turn + task.repeat - 1].horizon);
    }
    release_turn();
  }
}

void HcclServer::release_turn() {
  const int index = released_++;
  if (!machine_.sanitizer) return;
  Turn& turn = turns_[index];
  if (index > 0) turn.horizon = turn.horizon.joined(turns_[index - 1].horizon);
  if (turn.batch) return turn.batch->announce_reads(start_of_batch(turn));
  turn.start = turn.horizon;
  if (turn.read_early) check_early_read(index);
  const Moment during = moment(turn.last_tick, turn.horizon);
  const auto range_of = [&](const Piece& piece) {
    return Range(piece.begin(), piece.begin() + piece.bytes,
                 machine_.regions.holding(piece.begin()));
  };
  // What a rank sends to itself is all that its own sanitizer can follow.
  const auto own = [&](const std::vector<Piece>& pieces) {
    return range_of(pieces[pieces.size() == 1 ? 0 : group_.windows.rank()]);
  };
  // An all-to-all gives that block to no other rank, so a kernel may leave it out and fill in the
  // result itself.
  const Collective collective = turn.plan.shape.collective;
  const bool keeps_own =
      collective == Collective::kAlltoAll || collective == Collective::kAlltoAllV;
  const auto garbage =
      machine_.sanitizer->garbage_in(own(turn.plan.sent), keeps_own ? &turn.call : nullptr);
  for (const bool sends : {true, false}) {
    for (const Piece& piece : sends ? turn.plan.sent : turn.plan.received) {
      if (piece.bytes == 0) continue;
      const Range range = range_of(piece);
      const AccessKind kind = sends ? AccessKind::kRead : AccessKind::kWrite;
      if (machine_.sanitizer->server_access(turn.call, kind, Pipe::kS, during, range)) continue;
      if (keeps_own && &piece == &turn.plan.sent[group_.windows.rank()]) continue;
      machine_.sanitizer->report_unwritten_send(turn.call, during, range);
    }
  }
  machine_.sanitizer->mark_garbage(own(turn.plan.received), garbage);
}

int HcclServer::finished_turns(int task) const {
  if (task >= static_cast<int>(tasks_.size())) return 0;
  return std::clamp(done_ - tasks_[task].first_turn, 0, tasks_[task].repeat);
}

void HcclServer::wait(Core& core, int task, int turns) {
  if (finished_turns(task) < turns) {
    core.awaited = format("waits for turn %d of Hccl transfer %d", turns, task + 1);
    waiters_.push_back({&core, task, turns});
    machine_.scheduler.wait(core, WaitKind::kTurn);
  }
  observe(core, task, turns);
}

void HcclServer::observe(Core& core, int task, int turns) {
  if (turns > 0) core.wait_for(turns_[tasks_[task].first_turn + turns - 1].horizon);
}

void HcclServer::poll(Core& core) {
  polled_ = true;
  core.awaited = "polls for an Hccl turn that never runs";
  machine_.scheduler.poll(core, kQueryWeight);
}

void HcclServer::report_mismatch(const std::vector<TurnShape>& shapes) {
  const auto votes = [&](const TurnShape& shape) {
    return std::count(shapes.begin(), shapes.end(), shape);
  };
  const TurnShape& mine = shapes[group_.rank()];
  const TurnShape* other = nullptr;
  for (const TurnShape& shape : shapes) {
    if (!(shape == mine) && (other == nullptr || votes(shape) > votes(*other))) other = &shape;
  }
  machine_.findings.add({votes(mine) > votes(*other) ? "peer-failed" : "hccl-mismatch",
                         Severity::kFatal,
                         format("ranks disagree about Hccl turn %d: rank %d has %s, rank %d has %s",
                                done_ + 1, machine_.rank, mine.text().c_str(),
                                group_.members[other - shapes.data()], other->text().c_str()),
                         {driver_->core->place(turns_[done_].call)}});
}

bool HcclServer::run_turn(const std::vector<TurnShape>& shapes, const Horizon& servers) {
  if (std::count(shapes.begin(), shapes.end(), shapes.front()) != group_.size()) {
    report_mismatch(shapes);
    return false;
  }
  Turn& turn = turns_[done_];
  if (const std::string problem = turn.plan.move_data(group_.peers()); !problem.empty()) {
    machine_.findings.add(
        {"hccl-mismatch",
         Severity::kFatal,
         format("ranks disagree about Hccl turn %d: %s", done_ + 1, problem.c_str()),
         {driver_->core->place(turn.call)}});
    return false;
  }
  size_t received = 0;
  for (const Piece& piece : turn.plan.received) {
    received += piece.bytes;
    RankGroup* owner = piece.bytes > 0 ? machine_.regions.holding(piece.begin())->group : nullptr;
    if (owner) owner->windows.note_write(piece.begin(), piece.bytes);
  }
  turn.horizon =
      machine_.publish({moment(turn.last_tick, turn.horizon.joined(servers).joined(horizon()))});
  finish_turn(received);
  return true;
}

bool HcclServer::run_batch() {
  Turn& turn = turns_[done_];
  turn.horizon = turn.horizon.joined(horizon());
  const std::optional<size_t> moved = turn.batch->run(start_of_batch(turn));
  if (!moved) return false;
  Moment end = moment(turn.last_tick, turn.horizon);
  // On ascend910b, Wait says that the data has been sent, not that it has arrived.
  if (!machine_.launch.chip.is_a3()) end.own[kMte3Lane] = 0;
  turn.horizon = machine_.publish({end});
  finish_turn(*moved);
  return true;
}

void HcclServer::finish_turn(size_t bytes) {
  machine_.tell(&Observer::turn_retired, IssuedTurn{turns_[done_].call, group_.index, done_},
                bytes);
  ++done_;
  polled_ = false;
  for (RankGroup& group : machine_.groups) group.server.release_turns();
  machine_.scheduler.note_progress();
  machine_.scheduler.note_global_write();
  const auto served = std::stable_partition(
      waiters_.begin(), waiters_.end(),
      [&](const Waiter& waiter) { return finished_turns(waiter.task) < waiter.turns; });
  std::for_each(served, waiters_.end(),
                [&](const Waiter& waiter) { machine_.scheduler.wake(*waiter.core); });
  waiters_.erase(served, waiters_.end());
}

void HcclServer::check_protocol() {
  for (const HcclClient& client : clients_) {
    if (client.drives && !client.handles.empty()) check_session(client);
  }
}

void HcclServer::check_session(const HcclClient& driver) {
  Core& core = *driver.core;
  std::vector<const HcclClient*> members;
  for (const HcclClient& client : clients_) {
    if (client.first_task == driver.first_task) members.push_back(&client);
  }
  for (size_t handle = 0; handle < driver.handles.size(); ++handle) {
    const Task& task = tasks_[driver.first_task + handle];
    // Those who need a batch's data poll for it.
    if (turns_[task.first_turn].batch) continue;
    int waits = 0;
    for (const HcclClient* client : members) {
      if (handle >= client->handles.size()) continue;
      waits = std::max({waits, client->handles[handle].waits, client->handles[handle].last_answer});
    }
    if (waits >= task.repeat && task.commits == task.repeat) continue;
    core.report(
        Severity::kError, "hccl-count", task.call,
        format("%s has repeat %d, so it needs that many Commits and Waits, but got %d and %d",
               task.call.api, task.repeat, task.commits, waits));
  }
  if (!driver.finalize) {
    core.report(Severity::kError, "hccl-usage", driver.init,
                "the kernel ends without Hccl::Finalize, so the server never stops");
  }
  if (!driver.cleared_counters) return;
  for (const HcclClient* client : members) {
    const Tick known = driver.cleared_counters->knows(client->core->clock.agent(), kScalarLane);
    if (!client->last_wait || known >= client->last_wait_tick) continue;
    // Only a warning: this follows from CANN's source, and some of the vendor's samples do it.
    return core.report(Severity::kWarning, "early-finalize", *driver.finalize,
                       "Finalize clears the counters that another core may still be waiting on: "
                       "put a barrier between the last Wait and Finalize",
                       {client->core->place(*client->last_wait)});
  }
}

}  // namespace comm_ops::sim
