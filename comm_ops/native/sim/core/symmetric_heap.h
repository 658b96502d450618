// The symmetric heap of shmem: a window for each rank, in which all ranks have the same blocks.
//
// Unlike a communicator's windows, it is open to every launch of the process, and the ranks need
// not make the same launches. See rounds.h.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>

#include "core/windows.h"

namespace comm_ops::sim {

struct Core;

class SymmetricHeap {
 public:
  // The ranks start, start + stride and so on. A size of 0 marks a free place.
  struct Team {
    int start = 0;
    int stride = 1;
    int size = 0;

    int member(int index) const { return start + index * stride; }
    // -1 for a rank that is no member.
    int index_of(int rank) const;
  };

  // Where transfers pass through UB if the call names no buffer.
  struct Scratch {
    uint64_t offset;
    uint32_t bytes;
    uint32_t event;
  };

  // The status window of each rank is shmem's own, and has at least this size.
  static constexpr size_t kOwnBytes = 256 << 20;

  // Null until shmem is initialised.
  static std::shared_ptr<SymmetricHeap> current();
  static void set_current(std::shared_ptr<SymmetricHeap> heap);

  SymmetricHeap(std::shared_ptr<Communicator> communicator, size_t capacity, bool is_in_step);

  int rank() const { return windows.rank(); }
  int size() const { return windows.rank_count(); }
  uint8_t* base(int rank) const { return windows.window(rank, Windows::kIn); }
  // Whose heap the address is in, or -1.
  int owner_of(const void* address) const;
  // Nothing may be accessed there, and a finding about it tells why.
  uint8_t* nowhere() const { return windows.window(rank(), Windows::kOut); }

  // Null if there is no room. Ranks that make the same calls get the same offsets.
  uint8_t* allocate(size_t bytes, size_t alignment, const Site& site);
  // False if no block starts there.
  bool release(const void* address, const Site& site);
  size_t free_bytes() const { return capacity - used_bytes_; }
  // The bytes from the address, in any rank's heap, to the end of its block. 0 outside all blocks.
  size_t room_at(const void* address);

  void add_regions(Regions& regions, RankGroup& group) const;
  // The blocks are the bounds of what lies in the heap, so the launch's own are dropped there.
  Launch adapted(Launch launch) const;
  // All ranks call this after a launch that has failed on all.
  void recover();

  // Runs a host call as a launch on one core, so that it is checked and meets the other ranks as a
  // kernel would. `reachable` is the other memory that it may touch.
  LaunchOutcome run_for_host(const Call& call, const std::function<void()>& work,
                             std::vector<GlobalBuffer> reachable = {});
  static bool is_for_host(const Launch& launch);

  const std::shared_ptr<Communicator> communicator;
  const size_t capacity;
  // All ranks are known to make the same launches.
  const bool is_in_step;
  const int device;
  // Held by the launch that runs, and while the blocks change.
  std::mutex turn;
  Windows windows;
  std::array<Team, 2048> teams;
  std::map<size_t, int32_t> barriers_passed;  // by the place of the team's flags
  Scratch mte_scratch = {0, 16 << 10, 0};
  bool has_roce = true;

 private:
  struct Block {
    size_t bytes;  // 0 once it is freed
    std::string name;
    std::string defect = {};  // as in GlobalBuffer
  };

  std::optional<size_t> find_room(size_t bytes, size_t alignment, size_t gap) const;

  std::map<size_t, Block> blocks_;  // by offset
  size_t used_bytes_ = 0;
};

}  // namespace comm_ops::sim
