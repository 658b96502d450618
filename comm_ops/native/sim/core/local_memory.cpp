#include "core/local_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "core/core.h"

namespace comm_ops::sim {
namespace {

// Unreadable pages around each space, so that a stray pointer does not hit another memory.
constexpr size_t kGuardBytes = 64 << 10;

constexpr size_t largest_space() {
  size_t bytes = 0;
  for (const ChipFacts& chip : kChips) {
    for (int space = 1; space < kSpaceCount; ++space) {
      bytes = std::max(bytes, chip.bytes_of(static_cast<Space>(space)));
    }
  }
  return bytes;
}

constexpr size_t start_of(int space) { return (space - 1) * largest_space() + space * kGuardBytes; }

// Asks for places one by one, since reserving 4 GiB to choose from may pass `ulimit -v`.
uint8_t* reserve_around_aligned_ub() {
  // From 64 GiB, far below where the system puts its own mappings.
  static std::atomic<uintptr_t> next_place = 16;
  for (int tries = 0; tries < 1024; ++tries) {
    auto* wanted = reinterpret_cast<uint8_t*>((next_place++ << 32) - start_of(1));
    void* given =
        mmap(wanted, start_of(kSpaceCount), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (given == wanted) return wanted;
    if (given == MAP_FAILED) break;
    munmap(given, start_of(kSpaceCount));
  }
  throw std::bad_alloc();
}

}  // namespace

void LocalMemory::poison_fresh(size_t end) {
  if (end <= poisoned_bytes) return;
  poison(data + poisoned_bytes, end - poisoned_bytes);
  poisoned_bytes = end;
}

uint8_t* LocalMemories::map() {
  uint8_t* first = reserve_around_aligned_ub();
  for (int space = 1; space < kSpaceCount; ++space) {
    if (mprotect(first + start_of(space), largest_space(), PROT_READ | PROT_WRITE) != 0) {
      throw std::bad_alloc();
    }
  }
  // Only shared memory can have mirrors.
  if (mmap(first + start_of(static_cast<int>(Space::kUb)), largest_space(), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    throw std::bad_alloc();
  }
  return first;
}

size_t LocalMemories::mapped_bytes_of_a_space() { return largest_space(); }

void LocalMemories::attach(uint8_t* mapping, const ChipFacts& chip, bool is_cube) {
  for (int index = 1; index < kSpaceCount; ++index) {
    const auto space = static_cast<Space>(index);
    const bool exists = is_cube || space == Space::kUb;
    memories_[index] = {mapping + start_of(index), exists ? chip.bytes_of(space) : 0};
  }
}

void LocalMemories::forget_contents() {
  for (LocalMemory& memory : memories_) memory.poisoned_bytes = 0;
}

Space LocalMemories::space_of(uintptr_t address) const {
  for (int index = 1; index < kSpaceCount; ++index) {
    const LocalMemory& memory = memories_[index];
    if (memory.offset_of(address) < memory.bytes) return static_cast<Space>(index);
  }
  return Space::kGm;
}

std::optional<Pipe> copying_pipe(Space from, Space to) {
  static constexpr struct {
    Space from;
    Space to;
    Pipe pipe;
  } kPaths[] = {
      {Space::kGm, Space::kUb, Pipe::kMte2},     {Space::kUb, Space::kGm, Pipe::kMte3},
      {Space::kUb, Space::kUb, Pipe::kV},        {Space::kGm, Space::kL1, Pipe::kMte2},
      {Space::kGm, Space::kL0a, Pipe::kMte2},    {Space::kGm, Space::kL0b, Pipe::kMte2},
      {Space::kL1, Space::kGm, Pipe::kMte3},     {Space::kL1, Space::kL0a, Pipe::kMte1},
      {Space::kL1, Space::kL0b, Pipe::kMte1},    {Space::kL1, Space::kBias, Pipe::kMte1},
      {Space::kL1, Space::kFixpipe, Pipe::kFix}, {Space::kL0c, Space::kGm, Pipe::kFix},
      {Space::kL0c, Space::kL1, Pipe::kFix},
  };
  for (const auto& path : kPaths) {
    if (path.from == from && path.to == to) return path.pipe;
  }
  return std::nullopt;
}

}  // namespace comm_ops::sim
