#include "core/territories.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <numeric>

#include "core/core.h"

namespace comm_ops::sim {
namespace {

// From 32 to 79 TiB: above the cores' memories, and below where the system puts programs.
constexpr uintptr_t kFirstTerritory = uintptr_t{1} << 45;
constexpr size_t kTerritoryCount = 736;
// Ranks that are threads of one process can run out of territories, and then share them.
constexpr size_t kGapBetweenSharers = 66 << 20;
constexpr size_t kMostPlacesTried = 64;
constexpr size_t kCloseGap = 130 << 20;

std::mutex territories_mutex;
size_t territory_users[kTerritoryCount];

// The end of each, by its start. Windows may outlive any static object.
std::map<uintptr_t, uintptr_t>& close_territories() {
  static auto& ends = *new std::map<uintptr_t, uintptr_t>;
  return ends;
}

size_t least_used_run(size_t count) {
  size_t best = 0, least = SIZE_MAX;
  for (size_t first = 0; least != 0 && first + count <= kTerritoryCount; ++first) {
    const size_t* run = territory_users + first;
    const size_t users = std::accumulate(run, run + count, size_t{0});
    if (users < least) best = first, least = users;
  }
  return best;
}

}  // namespace

Territories::Territories(size_t count, size_t bytes)
    : count_(count), mapped_bytes_(round_up(bytes, kMarginBytes) + 2 * kMarginBytes) {
  std::lock_guard lock(territories_mutex);
  if (!settle_far_apart()) settle_closely();
}

Territories::~Territories() {
  std::lock_guard lock(territories_mutex);
  if (reservation_ != nullptr) {
    close_territories().erase(reinterpret_cast<uintptr_t>(reservation_));
    munmap(reservation_, count_ * pitch_);
  } else {
    unmap(count_);
    count_users(-1);
  }
}

bool Territories::hold(uintptr_t address) {
  if (address - kFirstTerritory < kTerritoryCount * kPitch) return true;
  std::lock_guard lock(territories_mutex);
  const auto after = close_territories().upper_bound(address);
  return after != close_territories().begin() && address < std::prev(after)->second;
}

bool Territories::settle_far_apart() {
  if (count_ > kTerritoryCount) return false;
  first_slot_ = least_used_run(count_);
  for (size_t tried = 0; tried < kMostPlacesTried; ++tried) {
    const size_t place = territory_users[first_slot_] + tried;
    first_ = reinterpret_cast<uint8_t*>(kFirstTerritory + first_slot_ * kPitch + kReachBefore +
                                        place * (mapped_bytes_ + kGapBetweenSharers));
    if (!map_all()) continue;
    count_users(1);
    return true;
  }
  return false;
}

// Some aarch64 systems give a process only 39 or 42 bits of addresses.
void Territories::settle_closely() {
  pitch_ = mapped_bytes_ + kCloseGap;
  void* given =
      mmap(nullptr, count_ * pitch_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (given == MAP_FAILED) throw std::bad_alloc();
  const auto begin = reinterpret_cast<uintptr_t>(given);
  first_ = reinterpret_cast<uint8_t*>(round_up(begin + kCloseGap / 4, kMarginBytes));
  for (size_t index = 0; index < count_; ++index) {
    if (mprotect(at(index) - kMarginBytes, mapped_bytes_, PROT_READ | PROT_WRITE) == 0) continue;
    munmap(given, count_ * pitch_);
    throw std::bad_alloc();
  }
  reservation_ = static_cast<uint8_t*>(given);
  close_territories()[begin] = begin + count_ * pitch_;
}

bool Territories::map_all() {
  for (size_t index = 0; index < count_; ++index) {
    if (map_exactly_at(at(index) - kMarginBytes, mapped_bytes_)) continue;
    unmap(index);
    return false;
  }
  return true;
}

void Territories::unmap(size_t count) {
  for (size_t index = 0; index < count; ++index) munmap(at(index) - kMarginBytes, mapped_bytes_);
}

void Territories::count_users(int change) {
  for (size_t index = 0; index < count_; ++index) territory_users[first_slot_ + index] += change;
}

bool map_exactly_at(uint8_t* wanted, size_t bytes) {
  void* given = mmap(wanted, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (given != wanted && given != MAP_FAILED) munmap(given, bytes);
  return given == wanted;
}

bool mirror_pages(const void* from, size_t bytes, uint8_t* to) {
  // In two steps, since a move that fails may already have unmapped its target.
  void* second = mremap(const_cast<void*>(from), 0, bytes, MREMAP_MAYMOVE);
  if (second == MAP_FAILED) return false;
  if (mremap(second, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to) return true;
  munmap(second, bytes);
  throw std::bad_alloc();
}

}  // namespace comm_ops::sim
