#include "core/meeting.h"

#include "core/machine.h"
#include "core/packet.h"

namespace comm_ops::sim {
namespace {

// Every rank's bytes, until the next exchange. They are read where the transport has them, unless
// they need several exchanges; then they are copied to `storage`.
std::vector<const char*> show_to_all(comm_ops::Call& peers, const std::string& mine,
                                     std::string& storage) {
  Parts parts = nullptr;
  if (mine.size() <= peers.window_bytes()) {
    parts = peers.exchange(mine.data(), mine.size());
  } else {
    storage.resize(mine.size() * peers.size());
    peers.all_gather(mine.data(), storage.data(), mine.size(), mine.size());
  }
  std::vector<const char*> all;
  for (size_t rank = 0; rank < peers.size(); ++rank) {
    all.push_back(parts ? static_cast<const char*>(parts[rank]) : &storage[rank * mine.size()]);
  }
  return all;
}

}  // namespace

Meeting::Meeting(Machine& machine) : machine_(machine) {
  const Scheduler& scheduler = machine.scheduler;
  if (scheduler.failed()) failure_ = machine.findings.worst()->headline();
  RankStatus mine = {
      scheduler.failed(), scheduler.finished(), scheduler.polls_with_hope(), failure_.size(), {}};
  for (RankGroup& group : machine.groups) {
    const HcclServer& server = group.server;
    const bool has_news = group.windows.has_news();
    packets_[group.index] = write_packet(group);
    mine.groups[group.index] = {has_news,
                                server.is_awaited(),
                                server.has_turn(),
                                server.has_batch(),
                                server.has_turn() ? server.next_turn() : TurnShape{},
                                packets_[group.index].size()};
  }
  statuses_ = machine.job.gather(mine);
}

std::string Meeting::write_packet(RankGroup& group) {
  // A turn of one group also orders the accesses to the windows of another.
  if (machine_.scheduler.failed() || !machine_.uses_windows()) return {};
  PacketWriter packet;
  packet.put_text(group.windows.take_writes());
  if (machine_.sanitizer) machine_.sanitizer->write_for_peers(group, packet);
  return std::move(packet.bytes);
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
  size_t pitch = 0;
  bool has_news = false;
  for (const int rank : group.members) {
    pitch = std::max(pitch, statuses_[rank].groups[group.index].packet_bytes);
    has_news |= statuses_[rank].groups[group.index].has_news;
  }
  if (pitch == 0) return {};
  std::string& mine = packets_[group.index];
  mine.resize(pitch);
  std::string storage;
  const std::vector<const char*> packets = show_to_all(group.peers, mine, storage);

  std::vector<std::string_view> writes;
  Horizon servers;
  for (int member = 0; member < group.size(); ++member) {
    const size_t bytes = statuses_[group.members[member]].groups[group.index].packet_bytes;
    PacketReader packet(std::string_view(packets[member], bytes));
    if (packet.empty()) continue;
    writes.push_back(packet.get_bytes());
    if (machine_.sanitizer && member != group.rank() && !packet.empty()) {
      servers = servers.joined(machine_.sanitizer->read_peer(group, packet));
    }
  }
  group.windows.settle(writes);
  if (has_news) machine_.scheduler.note_global_write();
  return servers;
}

}  // namespace comm_ops::sim
