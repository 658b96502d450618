// Finds a core that keeps sending the same signal while what it polls stays the same, as kernels do
// after a time-out. Such stores must not count as progress, or the deadlock would become a hang.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace comm_ops::sim {

inline size_t hash_of_bytes(const uint8_t* data, size_t bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(data), bytes});
}

class RepeatedSignals {
 public:
  // False if this store to GM only repeats such a signal.
  bool is_news(uintptr_t address, const uint8_t* data, size_t bytes) {
    if (bytes > kLargestSignal) return true;
    if (signals_.size() > kMostAddresses) *this = {};
    Signal& signal = signals_[address];
    const size_t hash = hash_of_bytes(data, bytes);
    if (std::exchange(signal.hash, hash) != hash) signal.repeats = 0;
    if (++signal.repeats <= kRepeatsThatAreNews) return true;
    is_repeating_ = true;
    return false;
  }

  // For a read of GM that may be a flag. A new value shows that someone answers.
  void note_read(const uint8_t* flag, size_t bytes) {
    if (!is_repeating_) return;
    const size_t hash = hash_of_bytes(flag, bytes);
    const bool changed = flags_.try_emplace(flag, hash).first->second != hash;
    if (changed || flags_.size() > kMostAddresses) *this = {};
  }

 private:
  static constexpr size_t kLargestSignal = 512;
  static constexpr size_t kMostAddresses = 1 << 12;
  static constexpr uint64_t kRepeatsThatAreNews = 1 << 10;

  struct Signal {
    size_t hash = 0;
    uint64_t repeats = 0;
  };

  bool is_repeating_ = false;
  std::unordered_map<uintptr_t, Signal> signals_;
  std::unordered_map<const uint8_t*, size_t> flags_;
};

}  // namespace comm_ops::sim
