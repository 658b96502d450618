// The sanitizer's side of a meeting of ranks: each replays the others' window accesses.
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

struct WireAccess {
  uint64_t begin;
  uint64_t end;
  Pipe pipe;
  AccessKind kind;
  bool polls;
  bool has_new_horizon;
  int32_t line;
  int32_t block;
  int32_t agent;
  Tick tick;
  Ticks own;
};

void put_horizon(PacketWriter& packet, const Horizon& horizon) {
  const std::vector<Ticks> none;
  const std::vector<Ticks>& table = horizon.table() ? *horizon.table() : none;
  packet.put_bytes(table.data(), table.size() * sizeof(Ticks));
}

Horizon get_horizon(PacketReader& packet) {
  const std::string_view bytes = packet.get_bytes();
  if (bytes.empty()) return {};
  std::vector<Ticks> table(bytes.size() / sizeof(Ticks));
  std::memcpy(table.data(), bytes.data(), bytes.size());
  return Horizon(std::move(table));
}

}  // namespace

void Sanitizer::write_for_peers(RankGroup& group, PacketWriter& packet) {
  put_horizon(packet, group.server.horizon_of_next_turn());
  const uintptr_t base = group.windows.base();
  const Horizon* previous = nullptr;
  std::set<std::tuple<int, uintptr_t, uintptr_t>> polled;
  for (const auto& [access, range] : window_logs_[group.index]) {
    const Moment& moment = access.moment;
    const bool polls = access.flag && access.flag->confirmed;
    if (polls && !polled.emplace(moment.agent, range.begin, range.end).second) continue;
    const bool has_new_horizon = !previous || previous->table() != moment.others.table();
    packet.put(WireAccess{range.begin - base, range.end - base, access.pipe, access.kind, polls,
                          has_new_horizon, access.call.site.line, access.block, moment.agent,
                          access.tick, moment.own});
    packet.put_text(access.call.api);
    packet.put_text(access.call.site.file);
    if (has_new_horizon) put_horizon(packet, moment.others);
    previous = &moment.others;
  }
  window_logs_[group.index].clear();
}

Horizon Sanitizer::read_peer(RankGroup& group, PacketReader& packet) {
  auto& names = group.windows.history.names;
  const auto get_name = [&] {
    const std::string_view name = packet.get_bytes();
    const auto known = names.find(name);
    return (known != names.end() ? known : names.emplace(name).first)->c_str();
  };
  const auto poll = std::make_shared<FlagRead>();
  poll->confirmed = true;

  const Horizon server = get_horizon(packet);
  Horizon horizon;
  while (!packet.empty()) {
    const auto wire = packet.get<WireAccess>();
    const char* api = get_name();
    const char* file = get_name();
    if (wire.has_new_horizon) horizon = get_horizon(packet);
    const uintptr_t begin = group.windows.base() + wire.begin;
    record_plainly({{api, Site(file, wire.line)},
                    wire.pipe,
                    wire.kind,
                    false,
                    wire.block,
                    wire.tick,
                    launch_,
                    ++last_sequence_,
                    {wire.agent, wire.own, horizon},
                    wire.polls ? poll : nullptr},
                   {begin, begin + (wire.end - wire.begin), machine_.regions.holding(begin)});
  }
  return server;
}

}  // namespace comm_ops::sim
