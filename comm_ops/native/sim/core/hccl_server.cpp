#include "core/hccl_server.h"

#include <cstring>

#include "comm_ops/call.h"
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

// Each Query that comes back empty costs a meeting of all ranks, so fewer of them make a deadlock.
constexpr uint64_t kQueryWeight = 1 << 10;

size_t bytes_of(const Transfer& transfer, uint64_t elements) {
  return elements * element_bytes(static_cast<::HcclDataType>(transfer.data_type));
}

size_t stride_bytes(const Transfer& transfer) {
  return bytes_of(transfer, transfer.stride != 0 ? transfer.stride : transfer.count);
}

const char* name_of(Collective collective) {
  switch (collective) {
    case Collective::kAllReduce:
      return "AllReduce";
    case Collective::kAllGather:
      return "AllGather";
    case Collective::kReduceScatter:
      return "ReduceScatter";
    default:
      return "AlltoAll";
  }
}

}  // namespace

bool TurnShape::operator==(const TurnShape& other) const {
  return std::tie(collective, data_type, reduction, count) ==
         std::tie(other.collective, other.data_type, other.reduction, other.count);
}

std::string TurnShape::text() const {
  return format("%s of %lu elements (HcclDataType %d, HcclReduceOp %d)", name_of(collective), count,
                data_type, reduction);
}

std::vector<HcclServer::Piece> HcclServer::pieces(const Transfer& transfer, int repetition) const {
  const Collective collective = transfer.collective;
  const bool scatters =
      collective == Collective::kReduceScatter || collective == Collective::kAlltoAll;
  const bool gathers = collective == Collective::kAllGather || collective == Collective::kAlltoAll;
  const size_t bytes = bytes_of(transfer, transfer.count);
  std::vector<Piece> pieces;
  const auto add = [&](uint8_t* buffer, bool per_rank, AccessKind kind) {
    for (int rank = 0; rank < (per_rank ? machine_.rank_count : 1); ++rank) {
      pieces.push_back({buffer + repetition * bytes + rank * stride_bytes(transfer), bytes, kind});
    }
  };
  add(transfer.send, scatters, AccessKind::kRead);
  add(transfer.receive, gathers, AccessKind::kWrite);
  return pieces;
}

void HcclServer::prepare(HcclClient& client, const Call& call, const Transfer& transfer) {
  Core& core = *client.core;
  if (driver_ != nullptr && driver_ != &client) {
    core.fail("hccl-usage", call,
              "two Hccl objects drive the server: use one per core, and on vector cores or cube "
              "cores only, unless its HcclServerConfig names one kind",
              {driver_->core->place(tasks_.front().call)});
  }
  driver_ = &client;
  for (int repetition = 0; repetition < transfer.repeat; ++repetition) {
    for (const Piece& piece : pieces(transfer, repetition)) {
      const auto begin = reinterpret_cast<uintptr_t>(piece.data);
      const Region* region = machine_.regions.holding(begin);
      if (region != nullptr && piece.bytes <= region->end - begin) continue;
      core.fail("out-of-bounds", call,
                format("turn %d of %s would %s %s", repetition + 1, call.api,
                       piece.kind == AccessKind::kRead ? "send" : "receive into",
                       machine_.regions.describe_stray(begin, begin + piece.bytes).c_str()));
    }
  }
  tasks_.push_back({call, transfer, static_cast<int>(turns_.size())});
  turns_.resize(turns_.size() + transfer.repeat, {static_cast<int>(tasks_.size()) - 1});
}

void HcclServer::commit(Core& core, int handle) {
  Task& task = tasks_[handle];
  Turn& turn = turns_[task.first_turn + task.commits++];
  turn.committed = true;
  if (profiling()) turn.commit_time = profile_clock();
  turn.horizon = machine_.publish({core.clock.release(kScalarLane)});
  while (released_ < static_cast<int>(turns_.size()) && turns_[released_].committed) release_turn();
}

void HcclServer::release_turn() {
  const int index = released_++;
  if (!machine_.sanitizer) return;
  Turn& turn = turns_[index];
  if (index > 0) turn.horizon = turn.horizon.joined(turns_[index - 1].horizon);
  const Task& task = tasks_[turn.task];
  for (const Piece& piece : pieces(task.transfer, index - task.first_turn)) {
    const auto begin = reinterpret_cast<uintptr_t>(piece.data);
    const Range range(begin, begin + piece.bytes, machine_.regions.holding(begin));
    if (range.region->is_window) machine_.windows->note_use();
    if (piece.kind == AccessKind::kRead) machine_.sanitizer->check_sent_data(task.call, range);
    machine_.sanitizer->server_access(task.call, piece.kind, index + 1, turn.horizon, range);
  }
}

int HcclServer::finished_turns(int handle) const {
  if (handle >= static_cast<int>(tasks_.size())) return 0;
  return std::clamp(done_ - tasks_[handle].first_turn, 0, tasks_[handle].transfer.repeat);
}

void HcclServer::wait(Core& core, int handle, int turns) {
  if (finished_turns(handle) < turns) {
    core.awaited = format("waits for turn %d of Hccl handle %d", turns, handle);
    waiters_.push_back({&core, handle, turns});
    machine_.scheduler.wait(core, WaitKind::kTurn);
  }
  observe(core, handle, turns);
}

void HcclServer::observe(Core& core, int handle, int turns) {
  if (turns > 0) core.clock.acquire(turns_[tasks_[handle].first_turn + turns - 1].horizon);
}

void HcclServer::poll(Core& core) {
  polled_ = true;
  core.awaited = "polls for an Hccl turn that never runs";
  machine_.scheduler.poll(core, kQueryWeight);
}

TurnShape HcclServer::next_turn() const {
  const Transfer& transfer = tasks_[turns_[done_].task].transfer;
  return {transfer.collective, transfer.data_type, transfer.reduction, transfer.count};
}

void HcclServer::move_data(comm_ops::Call& peers, const Transfer& transfer, int repetition) {
  const size_t bytes = bytes_of(transfer, transfer.count);
  const size_t stride = stride_bytes(transfer);
  const auto type = static_cast<::HcclDataType>(transfer.data_type);
  const auto reduction = static_cast<::HcclReduceOp>(transfer.reduction);

  // Staged, because the kernel may send from where it receives while peers read in place.
  std::vector<uint8_t> staged;
  for (const Piece& piece : pieces(transfer, repetition)) {
    if (piece.kind == AccessKind::kRead)
      staged.insert(staged.end(), piece.data, piece.data + bytes);
  }
  uint8_t* receive = transfer.receive + repetition * bytes;
  switch (transfer.collective) {
    case Collective::kAllGather:
      return peers.all_gather(staged.data(), receive, bytes, stride);
    case Collective::kAllReduce:
      return peers.all_reduce(staged.data(), receive, transfer.count, type, reduction);
    case Collective::kReduceScatter:
      return peers.reduce_scatter(staged.data(), receive, transfer.count, type, reduction, bytes);
    case Collective::kAlltoAll:
      std::vector<uint8_t> received(staged.size());
      peers.all_to_all(staged.data(), received.data(), bytes, bytes);
      for (int rank = 0; rank < machine_.rank_count; ++rank) {
        std::memcpy(receive + rank * stride, &received[rank * bytes], bytes);
      }
  }
}

void HcclServer::report_mismatch(const std::vector<TurnShape>& shapes) {
  const auto votes = [&](const TurnShape& shape) {
    return std::count(shapes.begin(), shapes.end(), shape);
  };
  const TurnShape& mine = shapes[machine_.rank];
  const TurnShape* other = nullptr;
  for (const TurnShape& shape : shapes) {
    if (!(shape == mine) && (other == nullptr || votes(shape) > votes(*other))) other = &shape;
  }
  machine_.findings.add(
      {votes(mine) > votes(*other) ? "peer-failed" : "hccl-mismatch",
       Severity::kFatal,
       format("ranks disagree about Hccl turn %d: rank %d has %s, rank %td has %s", done_ + 1,
              machine_.rank, mine.text().c_str(), other - shapes.data(), other->text().c_str()),
       {driver_->core->place(tasks_[turns_[done_].task].call)}});
}

bool HcclServer::run_turn(comm_ops::Call& peers, const std::vector<TurnShape>& shapes,
                          const Horizon& servers) {
  if (std::count(shapes.begin(), shapes.end(), shapes.front()) != machine_.rank_count) {
    report_mismatch(shapes);
    return false;
  }
  Turn& turn = turns_[done_];
  const Task& task = tasks_[turn.task];
  move_data(peers, task.transfer, done_ - task.first_turn);
  size_t received = 0;
  for (const Piece& piece : pieces(task.transfer, done_ - task.first_turn)) {
    if (piece.kind == AccessKind::kRead) continue;
    received += piece.bytes;
    const auto begin = reinterpret_cast<uintptr_t>(piece.data);
    if (machine_.regions.holding(begin)->is_window)
      machine_.windows->note_write(begin, piece.bytes);
  }
  if (turn.commit_time != 0) {
    machine_.timeline.add(Activity::kCommunication, format("%s turn %d", task.call.api, done_),
                          turn.commit_time, received, "hccl server");
  }

  if (machine_.sanitizer) {
    const Horizon known = turn.horizon.joined(servers).joined(horizon());
    turn.horizon = join({machine_.sanitizer->server_moment(done_ + 1, known)});
  }
  ++done_;
  polled_ = false;
  machine_.scheduler.note_progress();
  machine_.scheduler.note_global_write();
  const auto served = std::stable_partition(
      waiters_.begin(), waiters_.end(),
      [&](const Waiter& waiter) { return finished_turns(waiter.handle) < waiter.turns; });
  std::for_each(served, waiters_.end(),
                [&](const Waiter& waiter) { machine_.scheduler.wake(*waiter.core); });
  waiters_.erase(served, waiters_.end());
  return true;
}

void HcclServer::check_protocol() {
  if (driver_ == nullptr) return;
  Core& driver = *driver_->core;
  for (size_t handle = 0; handle < tasks_.size(); ++handle) {
    const Task& task = tasks_[handle];
    int waits = 0;
    for (const HcclClient& client : clients_) {
      if (handle < client.handles.size())
        waits = std::max({waits, client.handles[handle].waits, client.handles[handle].last_answer});
    }
    if (waits >= task.transfer.repeat && task.commits == task.transfer.repeat) continue;
    driver.report(
        Severity::kError, "hccl-count", task.call,
        format("%s has repeat %d, so it needs that many Commits and Waits, but got %d and %d",
               task.call.api, task.transfer.repeat, task.commits, waits));
  }
  if (!driver_->finalize) {
    return driver.report(Severity::kError, "hccl-usage", driver_->init,
                         "the kernel ends without Hccl::Finalize, so the server never stops");
  }
  for (const HcclClient& client : clients_) {
    if (&client == driver_ || !client.last_wait ||
        driver_->finalized_at.knows(client.core->clock.agent(), kScalarLane) >=
            client.last_wait_tick) {
      continue;
    }
    // Only a warning: this follows from CANN's source, and some of the vendor's samples do it.
    return driver.report(Severity::kWarning, "early-finalize", *driver_->finalize,
                         "Finalize clears the counters that another core may still be waiting on: "
                         "put a barrier between the last Wait and Finalize",
                         {client.core->place(*client.last_wait)});
  }
}

}  // namespace comm_ops::sim
