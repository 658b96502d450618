// The program's blocks from aclrtMalloc: their names, their contents, and the launches that may
// still use them.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "comm_ops/device_watch.h"
#include "core/findings.h"
#include "direct/contents.h"

namespace comm_ops::direct {

// The least range that holds some others.
struct Hull {
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;

  void add(uintptr_t from, uintptr_t to) {
    begin = std::min(begin, from);
    end = std::max(end, to);
  }
  bool meets(uintptr_t from, uintptr_t to) const { return from < end && begin < to; }
};

struct Block {
  uintptr_t begin;
  uint64_t bytes;
  std::string variable = {};  // these two are empty if the program's own code did not allocate it
  std::string line = {};
  bool is_freed = false;

  uintptr_t end() const { return begin + bytes; }
  // `argument` is the kernel's name for it, if there is one.
  std::string name(const std::string& argument = "") const;
};

// A launch for which the program has not waited yet.
struct PendingLaunch {
  struct Use {
    Hull read, written;
  };

  std::string kernel;
  sim::Place place;
  std::map<uintptr_t, Use> uses;  // by block that its arguments point to; complete once it is done
  bool is_done = false;
};

class DeviceMemory final : public MemoryWatcher {
 public:
  static DeviceMemory& instance();

  void name_block(const void* start, std::string variable, std::string line);
  // A live or a recently freed block. Its end counts as its own.
  std::optional<Block> block_at(uintptr_t address);
  std::vector<Block> live_blocks();

  Contents::Stretches contents_of(uintptr_t begin, uintptr_t end);
  void set_contents(uintptr_t begin, uintptr_t end, const sim::Content& content,
                    const std::string& kernel);

  void add(const std::shared_ptr<PendingLaunch>& launch);
  void mark_done(PendingLaunch& launch);
  void wait_for_all_launches();

  void allocated(const Allocation& block) override;
  void freeing(const Allocation& block) override;
  void transferring(const Transfer& transfer) override;
  void synchronized() override;

 private:
  using Lock = std::unique_lock<std::mutex>;

  Block described(const Allocation& allocation) const;
  // A card would let the host's access race with the kernel. Here the kernel always goes first, so
  // that the finding does not depend on timing.
  void check_against_launches(Lock& lock, const char* function, const char* verb,
                              const Block& block, uintptr_t begin, uintptr_t end);
  void warn_of_garbage(const Transfer& transfer, const Block& block,
                       const Contents::Stretches& stretches);

  std::mutex mutex_;
  std::condition_variable launch_done_;
  std::map<uintptr_t, Block> known_;  // those that were allocated since the simulation started
  std::deque<Block> freed_;           // the latest last
  Contents contents_;
  std::map<uintptr_t, std::string> garbage_makers_;  // by block, the last kernel that left some
  std::vector<std::shared_ptr<PendingLaunch>> pending_;
};

}  // namespace comm_ops::direct
