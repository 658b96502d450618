#include "core/rounds.h"

#include <algorithm>

#include "core/deadlock.h"
#include "core/machine.h"
#include "core/meeting.h"
#include "core/symmetric_heap.h"

namespace comm_ops::sim {
namespace {

// A core may keep changing a window while it polls for what a server has yet to send.
constexpr int kMostRoundsWithIdleServers = 16;

// A turn of a whole communicator or a batch of one rank, as one of the ranks that run it sees it.
struct Work {
  int rank;
  int group;
  bool is_batch;
  bool is_awaited;
};

// Every rank finds the same, from the same statuses.
std::vector<Work> possible_work(const Machine& machine, const std::vector<RankStatus>& statuses) {
  std::vector<Work> possible;
  const Job& job = machine.job;
  for (int group = 0; group < static_cast<int>(machine.groups.size()); ++group) {
    for (int rank = 0; rank < job.size(); ++rank) {
      const RankStatus::InGroup& status = statuses[rank].groups[group];
      if (status.has_batch) possible.push_back({rank, group, true, status.awaits_server});
      if (!status.has_turn) continue;
      bool all_ready = true, is_awaited = false;
      for (int peer = 0; peer < job.size(); ++peer) {
        if (job.communicator_of(peer, group) != job.communicator_of(rank, group)) continue;
        all_ready &= statuses[peer].groups[group].has_turn;
        is_awaited |= statuses[peer].groups[group].awaits_server;
      }
      if (all_ready) possible.push_back({rank, group, false, is_awaited});
    }
  }
  return possible;
}

// Servers work as late as they may: when a core waits for them, or else when nothing else happens,
// and then one at a time.
std::vector<Work> choose_work(const Job& job, const std::vector<Work>& possible, bool is_due) {
  std::vector<Work> chosen;
  for (const Work& work : possible) {
    if (work.is_awaited) chosen.push_back(work);
  }
  if (!chosen.empty() || !is_due || possible.empty()) return chosen;
  const Work& first = possible.front();
  if (first.is_batch) return {first};
  for (const Work& work : possible) {
    if (work.group != first.group) continue;
    if (job.communicator_of(work.rank, work.group) ==
        job.communicator_of(first.rank, first.group)) {
      chosen.push_back(work);
    }
  }
  return chosen;
}

void run_work(Machine& machine, const Work& work, const std::vector<RankStatus>& statuses,
              const Horizon& servers) {
  RankGroup& group = machine.groups[work.group];
  std::vector<TurnShape> shapes;
  for (const int rank : group.members)
    shapes.push_back(statuses[rank].groups[work.group].next_turn);
  const bool went_well =
      work.is_batch ? group.server.run_batch() : group.server.run_turn(shapes, servers);
  if (!went_well) machine.scheduler.mark_failed();
}

bool run_together(Machine& machine) {
  Job& job = machine.job;
  for (int idle_rounds = 0;; machine.scheduler.resume_pollers()) {
    machine.scheduler.run_until_idle();
    job.meet();
    Meeting meeting(machine);
    if (meeting.spread_failure()) return false;
    Horizon servers[kMostGroups];
    for (RankGroup& group : machine.groups) servers[group.index] = meeting.exchange_packets(group);

    const std::vector<RankStatus>& statuses = meeting.statuses();
    bool changed = false, all_done = true, polls_with_hope = false;
    for (const RankStatus& status : statuses) {
      all_done &= status.finished;
      polls_with_hope |= status.polls_with_hope;
      for (const RankStatus::InGroup& group : status.groups) {
        changed |= group.has_news;
        all_done &= !group.has_turn && !group.has_batch;
      }
    }
    if (all_done) return true;

    const std::vector<Work> possible = possible_work(machine, statuses);
    const std::vector<Work> chosen =
        choose_work(machine.job, possible, !changed || idle_rounds >= kMostRoundsWithIdleServers);
    idle_rounds = chosen.empty() && !possible.empty() ? idle_rounds + 1 : 0;
    for (const Work& work : chosen) {
      if (work.rank == machine.rank) run_work(machine, work, statuses, servers[work.group]);
    }
    if (!chosen.empty() || changed || polls_with_hope) continue;
    const bool any_finished = std::any_of(statuses.begin(), statuses.end(),
                                          [](const RankStatus& status) { return status.finished; });
    if (!any_finished || !job.heap() || job.heap()->is_in_step) {
      report_deadlock(machine, statuses);
      return false;
    }
    job.part();
    if (machine.scheduler.finished()) return true;
    machine.scheduler.note_progress();
  }
}

// Whether the kernel ran to its end. Nothing if it turns out to need the other ranks.
std::optional<bool> run_apart(Machine& machine) {
  const RankGroup& group = machine.groups.front();
  Scheduler& scheduler = machine.scheduler;
  for (;; scheduler.resume_pollers()) {
    scheduler.run_until_idle();
    if (machine.job.requires_peers() || group.windows.owes_peers() || group.traffic.has_requests())
      return std::nullopt;
    if (scheduler.failed() || scheduler.finished()) return !scheduler.failed();
    if (scheduler.polls_with_hope()) continue;
    for (const Core& core : machine.cores) {
      if (core.polls_at && core.last_read && core.last_read->is_window()) return std::nullopt;
    }
    report_deadlock(machine, std::vector<RankStatus>(machine.job.size()));
    return false;
  }
}

}  // namespace

bool run_in_rounds(Machine& machine) {
  const SymmetricHeap* heap = machine.job.heap();
  if (const auto completed = heap ? run_apart(machine) : std::nullopt) return *completed;
  try {
    return run_together(machine);
  } catch (const Error& error) {
    if (heap == nullptr || heap->is_in_step) throw;
    // Here a deadlock may also show as a rank that has exited, so the waiting lines matter.
    machine.job.give_up();
    report_lost_peer(machine, error.what());
    return false;
  }
}

}  // namespace comm_ops::sim
