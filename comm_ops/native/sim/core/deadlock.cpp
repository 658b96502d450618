#include "core/deadlock.h"

#include "core/code_lines.h"
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

std::string list_ranks(const std::vector<int>& ranks) {
  std::string text;
  for (const int rank : ranks) text += format(text.empty() ? "%d" : ", %d", rank);
  return (ranks.size() == 1 ? "rank " : "ranks ") + text;
}

// One place for each line where cores wait, and last one for the cores that have finished.
std::vector<Place> where_cores_are(const Machine& machine) {
  std::map<std::tuple<bool, std::string, int, std::string>, std::vector<std::string>> groups;
  for (const Core& core : machine.cores) {
    if (core.state == CoreState::kFinished) {
      groups[{true, "", 0, "finished"}].push_back(core.name());
    } else {
      Place place = core.place(core.polls_at.value_or(core.latest_call()));
      find_line(place);
      const std::string action = place.action + ' ' + core.awaited;
      groups[{false, place.file, place.line, action}].push_back(core.name());
    }
  }
  std::vector<Place> places;
  for (const auto& [key, cores] : groups) {
    const auto& [finished, file, line, action] = key;
    places.push_back({machine.rank, list_cores(cores), "", action, file, line});
  }
  return places;
}

bool any_waits_for(const Machine& machine, WaitKind kind) {
  return std::any_of(machine.cores.begin(), machine.cores.end(), [&](const Core& core) {
    return core.state == CoreState::kWaiting && core.waits_for == kind;
  });
}

// Whether every rank waits for a turn that it has committed itself. With two
// groups that is a circle, and no rank is more to blame than another.
bool all_wait_for_turns(const std::vector<RankStatus>& statuses) {
  return std::all_of(statuses.begin(), statuses.end(), [](const RankStatus& status) {
    return std::any_of(std::begin(status.groups), std::end(status.groups),
                       [](const auto& group) { return group.has_turn && group.awaits_server; });
  });
}

// False if the group's turns explain nothing.
bool blame_turn(const Machine& machine, const RankGroup& group,
                const std::vector<RankStatus>& statuses, Finding& finding) {
  std::vector<int> committed, uncommitted;
  for (const int rank : group.members) {
    (statuses[rank].groups[group.index].has_turn ? committed : uncommitted).push_back(rank);
  }
  const bool finished = machine.scheduler.finished();
  std::string turn = format("Hccl turn %d", group.server.turns_done() + 1);
  if (machine.groups.size() > 1) turn += format(" of group %d", group.index);
  if (group.server.is_held_back()) {
    finding.message =
        "deadlock: after InterHcclGroupSync, " + turn + " waits for a transfer that never finishes";
    return true;
  }
  if (group.server.has_turn() && (finished || group.server.is_awaited())) {
    finding.message = "deadlock: " + list_ranks(uncommitted) + " never committed " + turn;
    if (all_wait_for_turns(statuses)) {
      finding.message += "; all ranks wait for turns, so they use the groups in different orders";
    } else {
      finding.rule = "peer-failed";
    }
    return true;
  }
  if (!finished || committed.empty()) return false;
  finding.rule = "hccl-count";
  finding.message = format("deadlock: rank %d ended without %s, which %s committed", machine.rank,
                           turn.c_str(), list_ranks(committed).c_str());
  return true;
}

std::vector<int> unfinished_ranks(const std::vector<RankStatus>& statuses) {
  std::vector<int> ranks;
  for (size_t rank = 0; rank < statuses.size(); ++rank) {
    if (!statuses[rank].finished || statuses[rank].groups[0].has_turn ||
        statuses[rank].groups[1].has_turn) {
      ranks.push_back(rank);
    }
  }
  return ranks;
}

}  // namespace

void report_lost_peer(Machine& machine, const std::string& reason) {
  machine.findings.add({"peer-failed", Severity::kFatal, reason, where_cores_are(machine)});
}

void report_deadlock(Machine& machine, const std::vector<RankStatus>& statuses) {
  const bool finished = machine.scheduler.finished();
  Finding finding = {"deadlock", Severity::kFatal, "deadlock: no core on any rank can go on",
                     where_cores_are(machine)};
  finding.is_standstill = true;
  for (const Core& core : machine.cores) {
    if (core.polls_at && core.last_read) finding.subjects.push_back(core.last_read->subject());
  }
  const bool explained = std::any_of(
      machine.groups.begin(), machine.groups.end(),
      [&](const RankGroup& group) { return blame_turn(machine, group, statuses, finding); });
  if (!explained && finished) {
    finding.rule = "peer-failed";
    finding.message = "stopped because of a deadlock on " + list_ranks(unfinished_ranks(statuses));
  } else if (!explained && any_waits_for(machine, WaitKind::kBarrier) &&
             !any_waits_for(machine, WaitKind::kPolling) &&
             !any_waits_for(machine, WaitKind::kTurn)) {
    finding.rule = "barrier-skipped";
    finding.message = "deadlock: some cores wait at a barrier that the others never reach";
  }
  for (const bool cube : {true, false}) {
    if (finished || machine.blocks_of_kind(cube) <= machine.cores_of_kind(cube)) continue;
    finding.message += format("; %d blocks share %d cores, so they cannot wait for each other",
                              machine.blocks_of_kind(cube), machine.cores_of_kind(cube));
    break;
  }
  machine.findings.add(std::move(finding));
}

}  // namespace comm_ops::sim
