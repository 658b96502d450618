#include "heap.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cinttypes>

#include "comm_ops/device_watch.h"
#include "text.h"

namespace comm_ops {
namespace {

constexpr uint64_t kBlockAlignment = 512;
// The heartbeat lives before the first block.
constexpr uint64_t kHeaderBytes = 4096;
// Freed memory up to this much is kept, so that a loop of malloc and free takes no page faults.
constexpr uint64_t kMaxIdleBytes = 64 * kMebibyte;
constexpr uint64_t kFirstPeerViewBytes = 256 * kMebibyte;

constexpr size_t kMostRestingBlocks = 1024;

std::atomic<MemoryWatcher*> watcher{nullptr};

using Heartbeat = std::atomic<uint64_t>;

flock life_lock() {
  flock lock{};
  lock.l_type = F_WRLCK;
  lock.l_len = 1;
  return lock;
}

uint64_t usable_bytes() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<uint64_t>(physical_memory_bytes(), limit.rlim_cur / 8);
}

}  // namespace

std::atomic<Heap*> Heap::current_{nullptr};
std::mutex Heap::making_mutex_;
Heap* Heap::inherited_ = nullptr;

Heap& Heap::instance() {
  if (Heap* const heap = existing()) return *heap;
  [[maybe_unused]] static const int registered =
      pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  const std::lock_guard lock(making_mutex_);
  if (existing() == nullptr) current_ = new Heap;
  return *existing();
}

void Heap::before_fork() {
  making_mutex_.lock();
  if (Heap* const heap = existing()) {
    heap->mutex_.lock();
    heap->snapshot_ = std::make_unique<HeapSnapshot>(heap->file_, heap->start(), heap->live_);
  }
}

void Heap::after_fork_in_parent() {
  if (Heap* const heap = existing()) {
    heap->snapshot_.reset();
    heap->mutex_.unlock();
  }
  making_mutex_.unlock();
}

void Heap::after_fork_in_child() {
  if (Heap* const heap = current_.exchange(nullptr)) {
    heap->snapshot_->replace_shared_mapping(heap->file_, heap->mapping_.bytes());
    heap->snapshot_.reset();
    heap->inherited_earlier_ = std::exchange(inherited_, heap);
    heap->mutex_.unlock();
  }
  making_mutex_.unlock();
}

bool Heap::is_inherited(const void* address) {
  const Heap* heap = inherited_;
  while (heap != nullptr && !heap->contains(address)) heap = heap->inherited_earlier_;
  return heap != nullptr;
}

Heap::Heap() : capacity_(usable_bytes()) {
  // Twice the capacity in addresses, so that fragmentation is not what runs out.
  const uint64_t span = round_up(2 * capacity_, kHugePageBytes);
  file_ = make_memory_file("comm-ops device memory", span);
  mapping_ = Mapping(file_, 0, span, Mapping::Access::kReadWrite);
  flock lock = life_lock();
  if (fcntl(file_.number(), F_SETLK, &lock) != 0) fail_system_call("lock device memory");
  free_[kHeaderBytes] = span - kHeaderBytes;
}

void* Heap::allocate(uint64_t bytes, bool huge_pages) {
  huge_pages = huge_pages && bytes >= kHugePageBytes;
  const uint64_t alignment = huge_pages ? kHugePageBytes : kBlockAlignment;
  const bool is_spaced = memory_watcher() != nullptr;
  const uint64_t length = round_up(bytes + is_spaced, kBlockAlignment);
  const std::lock_guard lock(mutex_);
  const auto hole = std::find_if(free_.begin(), free_.end(), [&](const auto& range) {
    return round_up(range.first, alignment) + length <= range.first + range.second;
  });
  if (bytes > capacity_ - used_bytes_ || hole == free_.end()) {
    fail(ACL_ERROR_RT_MEMORY_ALLOCATION,
         "out of device memory: %" PRIu64 " bytes needed, %" PRIu64 " available", bytes,
         capacity_ - used_bytes_);
  }
  const auto [hole_start, hole_length] = *hole;
  const uint64_t offset = round_up(hole_start, alignment);
  free_.erase(hole);
  if (offset > hole_start) free_[hole_start] = offset - hole_start;
  if (const uint64_t rest = hole_start + hole_length - offset - length)
    free_[offset + length] = rest;
  live_[offset] = bytes;
  if (is_spaced) spaced_.insert(offset);
  used_bytes_ += bytes;
  idle_bytes_ -= std::min(idle_bytes_, length);
  if (huge_pages)
    madvise(start() + offset, length / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return start() + offset;
}

void Heap::release(void* address) {
  const std::lock_guard lock(mutex_);
  const auto block =
      contains(address) ? live_.find(static_cast<char*>(address) - start()) : live_.end();
  if (block == live_.end())
    fail(ACL_ERROR_RT_PARAM_INVALID, "%p is not from aclrtMalloc, or is already freed", address);
  const auto [offset, bytes] = *block;
  used_bytes_ -= bytes;
  live_.erase(block);
  if (spaced_.erase(offset) == 0) return make_free(offset, round_up(bytes, kBlockAlignment));
  keep_from_reuse(offset, round_up(bytes + 1, kBlockAlignment));
}

void Heap::keep_from_reuse(uint64_t offset, uint64_t length) {
  return_pages(offset, length);
  resting_.emplace_back(offset, length);
  resting_bytes_ += length;
  while (resting_.size() > kMostRestingBlocks || resting_bytes_ > capacity_ / 4) {
    make_free(resting_.front().first, resting_.front().second);
    resting_bytes_ -= resting_.front().second;
    resting_.pop_front();
  }
}

void Heap::make_free(uint64_t offset, uint64_t length) {
  const auto hole = free_.emplace(offset, length).first;
  const auto join_next = [&](auto left) {
    const auto right = std::next(left);
    if (right == free_.end() || left->first + left->second != right->first) return;
    left->second += right->second;
    free_.erase(right);
  };
  join_next(hole);
  if (hole != free_.begin()) join_next(std::prev(hole));

  idle_bytes_ += length;
  if (idle_bytes_ > kMaxIdleBytes) return_idle_pages();
}

void Heap::return_pages(uint64_t offset, uint64_t length) {
  fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(length));
}

void Heap::return_idle_pages() {
  for (const auto& [offset, length] : free_) return_pages(offset, length);
  idle_bytes_ = 0;
}

std::optional<Allocation> Heap::find(const void* address) {
  if (!contains(address)) return std::nullopt;
  const uint64_t offset = static_cast<const char*>(address) - start();
  const std::lock_guard lock(mutex_);
  auto block = live_.upper_bound(offset);
  if (block == live_.begin()) return std::nullopt;
  --block;
  if (offset - block->first >= block->second) return std::nullopt;
  return Allocation{start() + block->first, block->second};
}

std::vector<Allocation> Heap::live_blocks() {
  const std::lock_guard lock(mutex_);
  std::vector<Allocation> blocks;
  for (const auto& [offset, bytes] : live_) blocks.push_back({start() + offset, bytes});
  return blocks;
}

uint64_t Heap::used_bytes() {
  const std::lock_guard lock(mutex_);
  return used_bytes_;
}

void Heap::beat() {
  reinterpret_cast<Heartbeat*>(start())->fetch_add(1, std::memory_order_relaxed);
}

std::optional<Allocation> find_allocation(const void* address) {
  Heap* const heap = Heap::existing();
  return heap == nullptr ? std::nullopt : heap->find(address);
}

std::vector<Allocation> live_allocations() {
  Heap* const heap = Heap::existing();
  return heap == nullptr ? std::vector<Allocation>() : heap->live_blocks();
}

void watch_device_memory(MemoryWatcher* chosen) { watcher = chosen; }
MemoryWatcher* memory_watcher() { return watcher.load(std::memory_order_acquire); }

void check_device_range(const void* address, uint64_t bytes, const char* argument, int32_t code) {
  Heap* const heap = Heap::existing();
  if (bytes == 0 || heap == nullptr || !heap->contains(address)) return;
  const auto block = heap->find(address);
  if (!block) fail(code, "%s points at device memory that is not allocated", argument);
  const uint64_t room = block->start + block->bytes - static_cast<const char*>(address);
  if (bytes > room) {
    fail(code, "%" PRIu64 " bytes at %s overrun its allocation by %" PRIu64, bytes, argument,
         bytes - room);
  }
}

std::shared_ptr<PeerHeap> PeerHeap::adopt(uint64_t id, Descriptor file) {
  static std::mutex mutex;
  static auto& known = *new std::map<uint64_t, std::weak_ptr<PeerHeap>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<PeerHeap> heap = known[id].lock();
  if (!heap) known[id] = heap = std::make_shared<PeerHeap>(id, std::move(file));
  return heap;
}

// Unlike a PID, the lock goes the moment the process ends, reaped or not, and no fork inherits it.
bool PeerHeap::alive() const {
  flock lock = life_lock();
  return !file_ || fcntl(file_.number(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

uint64_t PeerHeap::heartbeat() {
  return reinterpret_cast<const Heartbeat*>(view(kHeaderBytes).start)
      ->load(std::memory_order_relaxed);
}

PeerHeap::View PeerHeap::view(uint64_t bytes) {
  if (!file_) return {Heap::instance().start(), UINT64_MAX};
  const std::lock_guard lock(mutex_);
  if (mappings_.empty() || mappings_.back().bytes() < bytes) {
    mappings_.emplace_back(file_, 0, std::max(2 * bytes, kFirstPeerViewBytes),
                           Mapping::Access::kRead);
  }
  return {mappings_.back().start(), mappings_.back().bytes()};
}

}  // namespace comm_ops
