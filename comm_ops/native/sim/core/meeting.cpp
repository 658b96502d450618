#include "core/meeting.h"

#include "core/machine.h"

namespace comm_ops::sim {

Meeting::Meeting(Machine& machine) : machine_(machine) {
  const Scheduler& scheduler = machine.scheduler;
  if (scheduler.failed()) failure_ = machine.findings.worst()->headline();
  RankStatus mine = {scheduler.failed(),     scheduler.finished(), scheduler.polls_with_hope(),
                     machine.uses_windows(), failure_.size(),      {}};
  for (RankGroup& group : machine.groups) {
    const HcclServer& server = group.server;
    mine.groups[group.index] = {group.windows.has_news() || group.traffic.has_requests(),
                                server.is_awaited(), server.has_turn(), server.has_batch(),
                                server.has_turn() ? server.next_turn() : TurnShape{}};
  }
  statuses_ = machine.job.gather(mine);
}

bool Meeting::spread_failure() {
  const auto failed = std::find_if(statuses_.begin(), statuses_.end(),
                                   [](const RankStatus& status) { return status.failed; });
  if (failed == statuses_.end()) return false;
  const size_t rank = failed - statuses_.begin();
  const size_t bytes = failed->failure_bytes;
  failure_.resize(bytes);
  const std::string reason =
      machine_.job.gather(failure_.data(), bytes).substr(rank * bytes, bytes);
  if (machine_.scheduler.failed()) return true;
  machine_.findings.add({"peer-failed",
                         Severity::kFatal,
                         format("stopped because rank %zu failed: %s", rank, reason.c_str()),
                         {}});
  return true;
}

Horizon Meeting::exchange_packets(RankGroup& group) {
  // A turn of one group also orders the accesses to the windows of another, so any use counts.
  bool uses_windows = false, has_news = false;
  for (const int rank : group.members) {
    uses_windows |= statuses_[rank].uses_windows;
    has_news |= statuses_[rank].groups[group.index].has_news;
  }
  if (!uses_windows) return {};
  const Horizon servers = group.traffic.exchange();
  if (has_news) machine_.scheduler.note_global_write();
  return servers;
}

}  // namespace comm_ops::sim
