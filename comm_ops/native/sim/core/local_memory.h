// The memory spaces that belong to one core, and the pipe that copies between any two spaces.
#pragma once

#include <array>
#include <optional>

#include "sim/hooks.h"

namespace comm_ops::sim {

struct LocalMemory {
  uint8_t* data = nullptr;
  size_t bytes = 0;  // 0 if this kind of core does not have the space
  size_t poisoned_bytes = 0;

  // Poisons what the block has not had yet. Memory that is handed out again keeps its contents.
  void poison_fresh(size_t end);
  size_t offset_of(uintptr_t address) const { return address - reinterpret_cast<uintptr_t>(data); }
};

class LocalMemories {
 public:
  // Reserves address space that is enough for any chip. UB starts at a multiple of 2 to the 32, so
  // a pointer into it, cut to 32 bits, is the chip's address.
  static uint8_t* map();
  static size_t mapped_bytes_of_a_space();

  // A cube core keeps a UB too, since kernels run their InitBuffer calls on both kinds of core.
  void attach(uint8_t* mapping, const ChipFacts& chip, bool is_cube);
  void forget_contents();

  LocalMemory& operator[](Space space) { return memories_[static_cast<int>(space)]; }
  const LocalMemory& operator[](Space space) const { return memories_[static_cast<int>(space)]; }
  // GM for an address outside all of them.
  Space space_of(uintptr_t address) const;

 private:
  std::array<LocalMemory, kSpaceCount> memories_;
};

// Nothing if no instruction copies that way.
std::optional<Pipe> copying_pipe(Space from, Space to);

}  // namespace comm_ops::sim
