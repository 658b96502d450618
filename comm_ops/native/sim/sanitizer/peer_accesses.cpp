// The sanitizer's side of a meeting of ranks. Each replays the others' writes to the bytes that it
// holds. Reads never travel: a rank holds all that it reads, so it judges those races itself.
#include "core/machine.h"
#include "sanitizer/wire.h"

namespace comm_ops::sim {

void Sanitizer::note_window_write(const Access& write, const Range& range) {
  Windows& windows = range.region->group->windows;
  WindowHistory& history = windows.history;
  if (write.signal) check_line_of_signal(write, range);
  if (windows.is_heap()) history.signals.note(write, range.begin, range.end, history.shadow);
  if (write.rank() == machine_.rank && windows.concerns_peers(range.begin, range.end - range.begin))
    history.unsent.push_back({write, range.begin, range.end});
}

void Sanitizer::write_for_peers(RankGroup& group, std::vector<PacketWriter>& packets) {
  std::vector<WireWriter> wires(packets.begin(), packets.end());
  for (int member = 0; member < group.size(); ++member) {
    if (member != group.rank()) wires[member].put(group.server.horizon_of_next_turn());
  }
  for (const WindowHistory::Write& logged : group.windows.history.unsent) {
    const size_t offset = group.windows.offset_of(logged.begin);
    group.windows.holders.for_each(
        offset, offset + (logged.end - logged.begin), [&](int member, size_t begin, size_t end) {
          if (member != group.rank())
            wires[member].put(logged.access, begin, end, logged.access.launch == launch_);
        });
  }
  group.windows.history.unsent.clear();
}

Horizon Sanitizer::read_peer(RankGroup& group, PacketReader& packet) {
  WireReader wire(packet, group.windows.history.names, launch_);
  const Horizon server = wire.get_horizon();
  while (!packet.empty()) {
    auto [access, begin, end] = wire.get_write();
    access.sequence = ++last_sequence_;
    const uintptr_t address = group.windows.address_of(begin);
    const Region* region = machine_.regions.holding(address);
    record_plainly(access, {address, address + (end - begin), region ? region : &group.freed});
  }
  return server;
}

void Sanitizer::write_history(RankGroup& group, const std::vector<size_t>& chunks,
                              PacketWriter& packet) {
  const Windows& windows = group.windows;
  WireWriter wire(packet);
  packet.put(chunks.size());
  for (const size_t chunk : chunks) {
    const uintptr_t first = windows.address_of(chunk * Holders::kChunkBytes);
    packet.put(chunk);
    flags_.past.put(packet, first, first + Holders::kChunkBytes);
    windows.history.signals.put(packet, wire, first, first + Holders::kChunkBytes);
  }
  for (const size_t chunk : chunks) {
    const uintptr_t first = windows.address_of(chunk * Holders::kChunkBytes);
    group.windows.history.shadow.for_each(
        first, first + Holders::kChunkBytes, Content::kValues,
        [&](uintptr_t begin, const Segment& segment) {
          const auto put = [&](const Access& access) {
            if (!access.writes()) return;
            wire.put(access, windows.offset_of(begin), windows.offset_of(segment.end),
                     access.launch == launch_);
          };
          if (segment.write) put(*segment.write);
          std::for_each(segment.sharers.begin(), segment.sharers.end(), put);
        });
  }
}

// The owner has already checked these writes against each other.
void Sanitizer::read_history(RankGroup& group, PacketReader& packet) {
  WireReader wire(packet, group.windows.history.names, launch_);
  Shadow& shadow = group.windows.history.shadow;
  const Windows& windows = group.windows;
  for (size_t chunks = packet.get<size_t>(); chunks > 0; --chunks) {
    const uintptr_t first = windows.address_of(packet.get<size_t>() * Holders::kChunkBytes);
    flags_.past.get(packet, first);
    group.windows.history.signals.get(packet, wire, first, first + Holders::kChunkBytes);
  }
  while (!packet.empty()) {
    WireReader::Write write = wire.get_write();
    Access& access = write.access;
    // This rank has its own record of these, which also knows about the scalar cache.
    if (access.rank() == machine_.rank && access.kind == AccessKind::kWrite) continue;
    access.sequence = ++last_sequence_;
    const uintptr_t begin = windows.address_of(write.begin), end = windows.address_of(write.end);
    shadow.for_each(begin, end, Content::kValues, [&](uintptr_t, Segment& segment) {
      if (access.kind == AccessKind::kAtomic) segment.sharers.push_back(access);
    });
    if (access.kind == AccessKind::kWrite) shadow.overwrite(begin, end, access);
  }
}

}  // namespace comm_ops::sim
