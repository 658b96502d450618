// The memory spaces, and the table of chips as C++.
#pragma once

#include <cstddef>
#include <cstdint>

namespace comm_ops::sim {

// In the order of AscendC::Hardware. All but GM belong to one core.
enum class Space : uint8_t { kGm, kUb, kL1, kL0a, kL0b, kL0c, kBias, kFixpipe };
constexpr int kSpaceCount = 8;

constexpr const char* name_of(Space space) {
  constexpr const char* kNames[] = {
      "GM", "UB", "L1", "L0A", "L0B", "L0C", "the bias table", "the fixpipe buffer"};
  return kNames[static_cast<int>(space)];
}

// The columns of table.h.
struct ChipFacts {
  const char* soc;
  int architecture;
  int core_version;
  uint32_t local_kib[kSpaceCount - 1];
  uint32_t kernel_ub_kib;
  uint32_t l2_kib;
  uint32_t message_bytes;

  // Not for GM.
  constexpr size_t bytes_of(Space space) const {
    return size_t{local_kib[static_cast<int>(space) - 1]} << 10;
  }
};

inline constexpr ChipFacts kChips[] = {
#define COMM_OPS_CHIP(...) {__VA_ARGS__},
#define COMM_OPS_CHIP_MODEL(...)
#include "comm_ops_chip/table.h"
#undef COMM_OPS_CHIP
#undef COMM_OPS_CHIP_MODEL
};

struct ChipModel {
  const char* soc;
  const char* name;
  uint32_t cube_cores;
  uint32_t vector_cores;
};

inline constexpr ChipModel kChipModels[] = {
#define COMM_OPS_CHIP(...)
#define COMM_OPS_CHIP_MODEL(...) {__VA_ARGS__},
#include "comm_ops_chip/table.h"
#undef COMM_OPS_CHIP
#undef COMM_OPS_CHIP_MODEL
};

// The build has already refused any other SoC or architecture.
constexpr const ChipFacts& chip_named(const char* soc) {
  for (const ChipFacts& chip : kChips) {
    if (__builtin_strcmp(chip.soc, soc) == 0) return chip;
  }
  return kChips[0];
}

// SoCs of one architecture have the same memories.
constexpr const ChipFacts& chip_of_architecture(int architecture) {
  for (const ChipFacts& chip : kChips) {
    if (chip.architecture == architecture) return chip;
  }
  return kChips[0];
}

}  // namespace comm_ops::sim
