#include "core/deadlock.h"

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
      const std::string action = core.last_call + (' ' + core.awaited);
      groups[{false, core.file, core.line, action}].push_back(core.name());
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

}  // namespace

void report_deadlock(Machine& machine, const Standstill& ranks) {
  const bool has_turn = machine.server.has_turn();
  const bool finished = machine.scheduler.finished();
  const int turn = machine.server.turns_done() + 1;
  Finding finding = {"deadlock", Severity::kFatal, "deadlock: no core on any rank can go on",
                     where_cores_are(machine)};
  if (has_turn && (finished || machine.server.is_awaited())) {
    finding.rule = "peer-failed";
    finding.message = format("deadlock: %s never committed Hccl turn %d",
                             list_ranks(ranks.uncommitted).c_str(), turn);
  } else if (finished && !ranks.committed.empty()) {
    finding.rule = "hccl-count";
    finding.message = format("deadlock: rank %d ended without Hccl turn %d, which %s committed",
                             machine.rank, turn, list_ranks(ranks.committed).c_str());
  } else if (finished) {
    finding.rule = "peer-failed";
    finding.message = "stopped because of a deadlock on " + list_ranks(ranks.unfinished);
  } else if (any_waits_for(machine, WaitKind::kBarrier) &&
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
