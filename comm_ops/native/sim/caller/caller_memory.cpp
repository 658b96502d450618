#include "caller/caller_memory.h"

#include <atomic>
#include <map>
#include <mutex>

namespace comm_ops::sim {
namespace {

struct Descriptions {
  std::mutex mutex;
  std::map<uint64_t, Description> by_number;
  uint64_t count = 0;
};

// Never destroyed: a static tensor may be freed after this library's own variables.
Descriptions& descriptions() {
  static Descriptions* const all = new Descriptions;
  return *all;
}

std::atomic<bool> launches_are_held{false};

}  // namespace

std::vector<Description> described_memory() {
  const std::lock_guard lock(descriptions().mutex);
  std::vector<Description> all;
  for (const auto& [number, description] : descriptions().by_number) all.push_back(description);
  return all;
}

bool launch_is_held() { return launches_are_held; }

}  // namespace comm_ops::sim

using namespace comm_ops::sim;

uint64_t comm_ops_sim_describe(const char* name, void* data, uint64_t bytes, int32_t role,
                               uint64_t padding, uint16_t poison) {
  Descriptions& all = descriptions();
  const std::lock_guard lock(all.mutex);
  const uint64_t number = ++all.count;
  all.by_number[number] = {number, {name, data, bytes, static_cast<Role>(role), padding}, poison};
  return number;
}

void comm_ops_sim_forget(uint64_t description) {
  const std::lock_guard lock(descriptions().mutex);
  descriptions().by_number.erase(description);
}

int32_t comm_ops_sim_is_described(const void* data, uint64_t bytes) {
  const std::lock_guard lock(descriptions().mutex);
  const auto begin = reinterpret_cast<uintptr_t>(data);
  for (const auto& [number, description] : descriptions().by_number) {
    const auto start = reinterpret_cast<uintptr_t>(description.buffer.data);
    if (start <= begin && begin + bytes <= start + description.buffer.bytes) return 1;
  }
  return 0;
}

void comm_ops_sim_hold_launches(int32_t held) { launches_are_held = held != 0; }
