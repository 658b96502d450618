// Device memory: one sparse memory file per process, which peers map to read tensors in place.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "comm_ops/device.h"
#include "heap_snapshot.h"
#include "system.h"

namespace comm_ops {

class Heap {
 public:
  // This process's heap. A forked child gets a new one. To the child, its parent's blocks are
  // ordinary memory of its own, which is never freed.
  static Heap& instance();
  static Heap* existing() { return current_.load(std::memory_order_acquire); }

  static bool is_inherited(const void* address);

  // Random, so it names the process even across PID namespaces.
  uint64_t id() const { return id_; }
  // The process holds a record lock on this file as its sign of life. Closing any other descriptor
  // of the same file would drop that lock, so a process is never sent its own.
  const Descriptor& file() const { return file_; }
  char* start() const { return mapping_.start(); }
  bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start()) <
           mapping_.bytes();
  }

  void* allocate(uint64_t bytes, bool huge_pages);
  void release(void* address);
  std::optional<Allocation> find(const void* address);
  std::vector<Allocation> live_blocks();
  uint64_t capacity() const { return capacity_; }
  uint64_t used_bytes();

  // Shows waiting peers that this process is working.
  void beat();

 private:
  Heap();
  void make_free(uint64_t offset, uint64_t length);
  void keep_from_reuse(uint64_t offset, uint64_t length);
  void return_pages(uint64_t offset, uint64_t length);
  void return_idle_pages();

  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  static std::atomic<Heap*> current_;
  static std::mutex making_mutex_;
  // Those of the parent and its forebears form a list.
  static Heap* inherited_;
  Heap* inherited_earlier_ = nullptr;
  std::unique_ptr<HeapSnapshot> snapshot_;  // during a fork

  const uint64_t id_ = random_word();
  uint64_t capacity_;
  Descriptor file_;
  Mapping mapping_;

  std::mutex mutex_;
  std::map<uint64_t, uint64_t> free_;  // offset to length, never adjacent
  std::map<uint64_t, uint64_t> live_;  // offset to the bytes asked for
  uint64_t used_bytes_ = 0;
  uint64_t idle_bytes_ = 0;  // freed, but probably still resident
  // Of blocks that were made under a MemoryWatcher.
  std::set<uint64_t> spaced_;                          // the offsets of the live ones
  std::deque<std::pair<uint64_t, uint64_t>> resting_;  // freed ones, as in free_, oldest first
  uint64_t resting_bytes_ = 0;
};

// Throws `code` if the bytes start in device memory, but do not lie in one live block. Ordinary
// memory may stand in for device memory, and has no bounds that we know.
void check_device_range(const void* address, uint64_t bytes, const char* argument, int32_t code);

// The heap of a rank's process, which may be this one. Communicators share these objects.
class PeerHeap {
 public:
  struct View {
    const char* start = nullptr;
    uint64_t bytes = 0;
  };

  // `file` is not needed for this process's own id.
  static std::shared_ptr<PeerHeap> adopt(uint64_t id, Descriptor file);
  PeerHeap(uint64_t id, Descriptor file) : id_(id), file_(std::move(file)) {}

  uint64_t id() const { return id_; }
  const Descriptor& file() const { return file_; }
  bool alive() const;
  uint64_t heartbeat();
  // At least the first `bytes`, read-only. Earlier views stay valid.
  View view(uint64_t bytes);

 private:
  const uint64_t id_;
  const Descriptor file_;
  std::mutex mutex_;
  std::vector<Mapping> mappings_;
};

}  // namespace comm_ops
