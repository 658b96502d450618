#include "core/window_traffic.h"

#include <utility>

#include "core/machine.h"
#include "core/parcels.h"

namespace comm_ops::sim {

void WindowTraffic::fetch(Core& core, uintptr_t address, size_t bytes) {
  const Windows& windows = group_.windows;
  constexpr size_t kChunk = Holders::kChunkBytes;
  const size_t begin = windows.offset_of(address);
  // A peer may have written its heap since the last launch.
  bool waits = !machine_.job.has_met() && windows.holders.owner(begin) != group_.rank();
  for (size_t chunk = begin / kChunk; chunk * kChunk < begin + bytes; ++chunk) {
    if (windows.holders.holds(group_.rank(), chunk * kChunk)) continue;
    requests_.insert(chunk);
    waits = true;
  }
  if (!waits) return;
  waiters_.push_back(&core);
  core.awaited = "reads the window of another rank";
  machine_.scheduler.wait(core, WaitKind::kFetch);
}

std::vector<std::string> WindowTraffic::write_parcels() {
  std::vector<PacketWriter> accesses(group_.size());
  if (machine_.sanitizer) machine_.sanitizer->write_for_peers(group_, accesses);
  const std::vector<size_t> requests(requests_.begin(), requests_.end());
  std::vector<std::string> parcels;
  for (PacketWriter& writes : group_.windows.take_writes()) {
    // The writes are long, so they come first and stay where they are.
    PacketWriter parcel = std::move(writes);
    parcel.put_bytes(requests.data(), requests.size() * sizeof(size_t));
    parcel.bytes += accesses[parcels.size()].bytes;
    parcels.push_back(std::move(parcel.bytes));
  }
  return parcels;
}

Horizon WindowTraffic::exchange() {
  Windows& windows = group_.windows;
  const std::vector<std::string> parcels = exchange_parcels(group_.peers(), write_parcels());
  std::vector<std::string_view> writes;
  Requests requests;
  Horizon servers;
  for (int member = 0; member < group_.size(); ++member) {
    PacketReader parcel(parcels[member]);
    writes.push_back(parcel.get_bytes());
    const std::string_view wanted = parcel.get_bytes();
    std::vector<size_t>& chunks = requests.emplace_back(wanted.size() / sizeof(size_t));
    wanted.copy(reinterpret_cast<char*>(chunks.data()), wanted.size());
    if (machine_.sanitizer && !parcel.empty()) {
      servers = servers.joined(machine_.sanitizer->read_peer(group_, parcel));
    }
  }
  windows.settle(writes);
  const auto wants_any = [](const std::vector<size_t>& chunks) { return !chunks.empty(); };
  if (std::any_of(requests.begin(), requests.end(), wants_any)) serve(requests);
  for (Core* core : std::exchange(waiters_, {})) machine_.scheduler.wake(*core);
  return servers;
}

void WindowTraffic::serve(const Requests& requests) {
  Windows& windows = group_.windows;
  Sanitizer* sanitizer = machine_.sanitizer.get();
  const auto owner_of = [&](size_t chunk) {
    return windows.holders.owner(chunk * Holders::kChunkBytes);
  };
  std::vector<std::string> answers;
  for (int member = 0; member < group_.size(); ++member) {
    PacketWriter answer;
    std::vector<size_t> served;
    for (const size_t chunk : requests[member]) {
      windows.holders.add_reader(member, chunk);
      if (owner_of(chunk) != group_.rank()) continue;
      windows.write_chunk(chunk, answer);
      served.push_back(chunk);
    }
    if (sanitizer) sanitizer->write_history(group_, served, answer);
    answers.push_back(std::move(answer.bytes));
  }
  answers = exchange_parcels(group_.peers(), std::move(answers));
  for (int member = 0; member < group_.size(); ++member) {
    PacketReader answer(answers[member]);
    for (const size_t chunk : requests_) {
      if (owner_of(chunk) == member) windows.read_chunk(chunk, answer);
    }
    if (sanitizer) sanitizer->read_history(group_, answer);
  }
  requests_.clear();
}

}  // namespace comm_ops::sim
