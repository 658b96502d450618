// Finds a core that goes round in a loop: between one read of an address in GM and the next, it
// touches just what it touched in an earlier lap. A polling loop does, and a loop over data does
// not.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace comm_ops::sim {

class Laps {
 public:
  struct Streak {
    uint64_t laps = 0;       // in a row that were alike
    uint64_t lap_start = 0;  // the core's calls at its last read of the address; 0 if unknown
  };

  // For every access, to any memory.
  void note_touch(uintptr_t address, size_t bytes) {
    const uint64_t mixed = (address + bytes) * kScatter;
    trace_ += mixed ^ mixed >> 29;
    bulk_ += bytes / kBytesThatCostACall;
  }

  // For the start of each read of GM. `address` is its position in its region, and `calls` how many
  // the core has made.
  void note_read(uintptr_t address, uint64_t calls) {
    Mark& mark = marks_[address * kScatter >> (64 - kMarkBits)];
    const uint64_t work = calls + bulk_;
    latest_ = {};
    if (mark.address != address) {
      // A loop over more flags than there are marks must keep some of them.
      if (mark.address == 0 || ++mark.misses > kMissesBeforeReuse) {
        mark = {address, trace_, work, calls};
        laps_of_loop_ = 0;
      }
      return;
    }
    const uint64_t lap = trace_ - std::exchange(mark.trace, trace_);
    const bool is_alike = std::count(mark.recent.begin(), mark.recent.end(), lap) > 0;
    mark.recent[mark.visits++ % mark.recent.size()] = lap;
    mark.misses = 0;
    mark.laps = is_alike ? mark.laps + 1 : 0;
    laps_of_loop_ = mark.laps;
    latest_ = {mark.laps, std::exchange(mark.calls, calls)};
    const uint64_t lap_work = work - std::exchange(mark.work, work);
    // A lap with several reads counts once.
    if (is_alike) repeated_work_ += std::min(lap_work, work - std::exchange(counted_until_, work));
  }

  // As of the latest read of GM.
  const Streak& streak() const { return latest_; }
  // As of the latest read that had a mark.
  uint64_t laps_of_loop() const { return laps_of_loop_; }
  // The calls in alike laps since the last time that this was asked.
  uint64_t take_repeated_work() { return std::exchange(repeated_work_, 0); }

 private:
  static constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;
  static constexpr int kMarkBits = 6;
  static constexpr uint32_t kMissesBeforeReuse = 32;
  static constexpr size_t kBytesThatCostACall = 2048;

  struct Mark {
    uintptr_t address = 0;
    uint64_t trace = 0;
    uint64_t work = 0;
    uint64_t calls = 0;
    uint64_t laps = 0;
    uint32_t misses = 0;
    uint32_t visits = 0;
    // Several, since a loop may take turns among the buffers of a queue.
    std::array<uint64_t, 4> recent = {};
  };

  uint64_t trace_ = 0;
  uint64_t bulk_ = 0;
  uint64_t laps_of_loop_ = 0;
  uint64_t repeated_work_ = 0;
  uint64_t counted_until_ = 0;
  Streak latest_;
  std::array<Mark, 1 << kMarkBits> marks_;
};

}  // namespace comm_ops::sim
