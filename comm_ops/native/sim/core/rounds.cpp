#include "core/rounds.h"

#include <algorithm>

#include "comm_ops/call.h"
#include "core/deadlock.h"
#include "core/machine.h"
#include "core/packet.h"

namespace comm_ops::sim {
namespace {

struct Status {
  bool failed;
  bool finished;
  bool polls_with_hope;
  bool wrote_windows;
  bool wants_turn;
  bool has_turn;
  TurnShape next_turn;
  size_t packet_bytes;
};

class Meeting {
 public:
  Meeting(Machine& machine, comm_ops::Call* peers) : machine_(machine), peers_(peers) {
    const Scheduler& scheduler = machine.scheduler;
    const std::string packet = write_packet();
    const bool has_turn = machine.server.has_turn();
    const Status mine = {scheduler.failed(),
                         scheduler.finished(),
                         scheduler.polls_with_hope(),
                         wrote_windows_,
                         machine.server.is_awaited(),
                         has_turn,
                         has_turn ? machine.server.next_turn() : TurnShape{},
                         packet.size()};
    statuses_.assign(machine.rank_count, mine);
    if (peers == nullptr) return;
    peers->all_gather(&mine, statuses_.data(), sizeof mine, sizeof mine);

    for (const Status& status : statuses_) pitch_ = std::max(pitch_, status.packet_bytes);
    if (pitch_ == 0) return;
    packets_.resize(pitch_ * statuses_.size());
    const std::string padded = packet + std::string(pitch_ - packet.size(), '\0');
    peers->all_gather(padded.data(), packets_.data(), pitch_, pitch_);
  }

  bool any(bool Status::* field) const { return !ranks_where(field, true).empty(); }
  bool all(bool Status::* field) const { return ranks_where(field, false).empty(); }

  std::vector<int> ranks_where(bool Status::* field, bool value) const {
    std::vector<int> ranks;
    for (size_t rank = 0; rank < statuses_.size(); ++rank) {
      if (statuses_[rank].*field == value) ranks.push_back(rank);
    }
    return ranks;
  }

  void report_failed_peer() {
    if (machine_.scheduler.failed()) return;
    const int rank = ranks_where(&Status::failed, true).front();
    const std::string reason(packet_of(rank));
    machine_.findings.add({"peer-failed",
                           Severity::kFatal,
                           format("stopped because rank %d failed: %s", rank, reason.c_str()),
                           {}});
  }

  // Returns what the ranks' Hccl servers know, which a turn passes on to all.
  Horizon deliver_packets() {
    std::vector<std::string_view> writes;
    Horizon servers;
    for (int rank = 0; rank < machine_.rank_count; ++rank) {
      PacketReader packet(packet_of(rank));
      if (packet.empty()) continue;
      writes.push_back(packet.get_bytes());
      if (machine_.sanitizer && rank != machine_.rank && !packet.empty()) {
        servers = servers.joined(machine_.sanitizer->read_peer(packet));
      }
    }
    if (any(&Status::wrote_windows)) {
      machine_.windows->settle(writes);
      machine_.scheduler.note_global_write();
    }
    return servers;
  }

  bool run_turn(const Horizon& servers) {
    std::vector<TurnShape> shapes;
    for (const Status& status : statuses_) shapes.push_back(status.next_turn);
    return machine_.server.run_turn(*peers_, shapes, servers);
  }

 private:
  std::string write_packet() {
    if (machine_.scheduler.failed()) return machine_.findings.worst()->headline();
    if (machine_.windows == nullptr || !machine_.windows->in_use()) return {};
    const std::string writes = machine_.windows->take_writes();
    wrote_windows_ = !writes.empty();
    PacketWriter packet;
    packet.put_text(writes);
    if (machine_.sanitizer) machine_.sanitizer->write_for_peers(packet);
    return std::move(packet.bytes);
  }

  std::string_view packet_of(int rank) const {
    return std::string_view(packets_).substr(rank * pitch_, statuses_[rank].packet_bytes);
  }

  Machine& machine_;
  comm_ops::Call* peers_;
  bool wrote_windows_ = false;
  std::vector<Status> statuses_;
  std::string packets_;
  size_t pitch_ = 0;
};

}  // namespace

bool run_in_rounds(Machine& machine, comm_ops::Call* peers) {
  for (;;) {
    machine.scheduler.run_until_idle();
    Meeting meeting(machine, peers);
    if (meeting.any(&Status::failed)) {
      meeting.report_failed_peer();
      return false;
    }
    const Horizon servers = peers ? meeting.deliver_packets() : Horizon();
    const bool changed = meeting.any(&Status::wrote_windows);
    if (meeting.all(&Status::has_turn) && (meeting.any(&Status::wants_turn) || !changed)) {
      if (!meeting.run_turn(servers)) return false;
    } else if (meeting.all(&Status::finished) && !meeting.any(&Status::has_turn)) {
      return true;
    } else if (!changed && !meeting.any(&Status::polls_with_hope)) {
      report_deadlock(machine, {meeting.ranks_where(&Status::has_turn, true),
                                meeting.ranks_where(&Status::has_turn, false),
                                meeting.ranks_where(&Status::finished, false)});
      return false;
    }
    machine.scheduler.resume_pollers();
  }
}

}  // namespace comm_ops::sim
