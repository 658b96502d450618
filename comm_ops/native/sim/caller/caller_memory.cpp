#include "caller/caller_memory.h"

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>

namespace comm_ops::sim {
namespace {

struct Description {
  GlobalBuffer buffer;
  uint16_t poison;

  bool is_untouched() const {
    const auto* bytes = static_cast<const uint8_t*>(buffer.data);
    if (buffer.bytes <= sizeof poison) return std::memcmp(bytes, &poison, buffer.bytes) == 0;
    return std::memcmp(bytes, &poison, sizeof poison) == 0 &&
           std::memcmp(bytes, bytes + sizeof poison, buffer.bytes - sizeof poison) == 0;
  }
};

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

std::vector<GlobalBuffer> described_memory() {
  const std::lock_guard lock(descriptions().mutex);
  std::vector<GlobalBuffer> buffers;
  for (const auto& [number, description] : descriptions().by_number) {
    Role& role = buffers.emplace_back(description.buffer).role;
    const bool starts_unwritten = role == Role::kOutput || role == Role::kWorkspace;
    if (!starts_unwritten || description.is_untouched()) continue;
    role = role == Role::kOutput ? Role::kInOut : Role::kMemory;
  }
  return buffers;
}

bool launch_is_held() { return launches_are_held; }

}  // namespace comm_ops::sim

using namespace comm_ops::sim;

uint64_t comm_ops_sim_describe(const char* name, void* data, uint64_t bytes, int32_t role,
                               uint64_t padding, uint16_t poison) {
  Descriptions& all = descriptions();
  const std::lock_guard lock(all.mutex);
  all.by_number[++all.count] = {{name, data, bytes, static_cast<Role>(role), padding}, poison};
  return all.count;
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
