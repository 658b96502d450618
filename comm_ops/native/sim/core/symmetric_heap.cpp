#include "core/symmetric_heap.h"

#include "comm_ops/device.h"
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

// As the real heap counts.
constexpr size_t kHeapGranule = 16;
constexpr size_t kHeapPage = 2 << 20;
// An access that leaves its block by less than this lands in no other.
constexpr size_t kGapBetweenBlocks = 64 << 10;

// Streams may still launch while the program's static objects are destroyed.
std::shared_ptr<SymmetricHeap>& heap_of_process = *new std::shared_ptr<SymmetricHeap>;

void do_host_work(uint8_t**) {
  running_core->block = kHostBlock;
  (*static_cast<const std::function<void()>*>(running_core->machine->launch.entry_data))();
}

}  // namespace

int SymmetricHeap::Team::index_of(int rank) const {
  const int index = (rank - start) / stride;
  return index >= 0 && index < size && member(index) == rank ? index : -1;
}

std::shared_ptr<SymmetricHeap> SymmetricHeap::current() {
  return std::atomic_load(&heap_of_process);
}

void SymmetricHeap::set_current(std::shared_ptr<SymmetricHeap> heap) {
  std::atomic_store(&heap_of_process, std::move(heap));
}

SymmetricHeap::SymmetricHeap(std::shared_ptr<Communicator> group, size_t bytes, bool is_in_step)
    : communicator(std::move(group)),
      capacity(round_up(bytes, kHeapPage)),
      is_in_step(is_in_step),
      device(current_device()),
      // The same number of bytes leaves room for the gaps between blocks.
      windows(*communicator, capacity + kOwnBytes, true) {
  teams[0] = {0, 1, size()};
}

int SymmetricHeap::owner_of(const void* address) const {
  for (int owner = 0; owner < size(); ++owner) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(base(owner));
    if (offset < windows.window_bytes()) return owner;
  }
  return -1;
}

std::optional<size_t> SymmetricHeap::find_room(size_t bytes, size_t alignment, size_t gap) const {
  size_t offset = 0;
  for (const auto& [start, block] : blocks_) {
    if (block.bytes == 0) continue;
    if (offset + bytes + gap <= start) break;
    offset = round_up(start + block.bytes + gap, alignment);
  }
  if (offset + bytes > windows.window_bytes()) return std::nullopt;
  return offset;
}

uint8_t* SymmetricHeap::allocate(size_t bytes, size_t alignment, const Site& site) {
  std::lock_guard lock(turn);
  if (bytes > free_bytes()) return nullptr;
  alignment = std::max(alignment, kHeapGranule);
  std::optional<size_t> offset = find_room(bytes, alignment, kGapBetweenBlocks);
  if (!offset) offset = find_room(bytes, alignment, 0);
  if (!offset) return nullptr;
  blocks_.erase(blocks_.lower_bound(*offset), blocks_.lower_bound(*offset + bytes));
  blocks_[*offset] = {bytes, "symmetric block" + (site.line ? " from " + line_of(site) : "")};
  used_bytes_ += round_up(bytes, kHeapGranule);
  return base(rank()) + *offset;
}

bool SymmetricHeap::release(const void* address, const Site& site) {
  std::lock_guard lock(turn);
  const auto found = blocks_.find(static_cast<const uint8_t*>(address) - base(rank()));
  if (found == blocks_.end() || found->second.bytes == 0) return false;
  Block& block = found->second;
  used_bytes_ -= round_up(std::exchange(block.bytes, 0), kHeapGranule);
  block.defect = "has been freed" + (site.line ? " at " + line_of(site) : "");
  return true;
}

size_t SymmetricHeap::room_at(const void* address) {
  std::lock_guard lock(turn);
  const size_t offset = static_cast<const uint8_t*>(address) - base(owner_of(address));
  const auto after = blocks_.upper_bound(offset);
  if (after == blocks_.begin()) return 0;
  const size_t end = std::prev(after)->first + std::prev(after)->second.bytes;
  return end > offset ? end - offset : 0;
}

void SymmetricHeap::add_regions(Regions& regions, RankGroup& group) const {
  for (int owner = 0; owner < size(); ++owner) {
    for (const auto& [offset, block] : blocks_) {
      GlobalBuffer buffer = {format("rank %d's %s", owner, block.name.c_str()),
                             base(owner) + offset, block.bytes, Role::kInOut};
      buffer.defect = block.defect;
      regions.add(buffer, &group);
    }
    regions.add({format("rank %d's barrier flags", owner), windows.window(owner, Windows::kStatus),
                 kOwnBytes, Role::kInOut},
                &group);
  }
  GlobalBuffer nothing = {"a result of shmem_ptr", nowhere()};
  nothing.defect = "was given a pe that does not exist, or an address that is not symmetric";
  regions.add(nothing);
}

Launch SymmetricHeap::adapted(Launch launch) const {
  for (std::vector<GlobalBuffer>* list : {&launch.arguments, &launch.other_buffers}) {
    for (GlobalBuffer& buffer : *list) {
      if (owner_of(buffer.data) >= 0) buffer.bytes = 0;
    }
  }
  return launch;
}

void SymmetricHeap::recover() {
  // A program still wants its data. The harness wants no flags of one case in the next.
  windows.reset(!is_in_step);
  barriers_passed.clear();
}

LaunchOutcome SymmetricHeap::run_for_host(const Call& call, const std::function<void()>& work,
                                          std::vector<GlobalBuffer> reachable) {
  Launch launch;
  launch.kernel_name = call.api;
  launch.entry = do_host_work;
  launch.entry_data = &work;
  launch.callers_places = std::move(reachable);
  launch.device = device;
  return run_kernel(launch);
}

bool SymmetricHeap::is_for_host(const Launch& launch) { return launch.entry == do_host_work; }

}  // namespace comm_ops::sim
