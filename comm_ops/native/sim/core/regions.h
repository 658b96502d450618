// The GM that a launch may touch.
#pragma once

#include <string>
#include <vector>

#include "core/launch.h"

namespace comm_ops::sim {

struct RankGroup;

struct Region {
  std::string name;
  uintptr_t begin;
  uintptr_t end;
  Role role;
  RankGroup* group = nullptr;  // whose window this is
  uint64_t number = 0;

  // Unlike the address, this is the same in every run, and so may decide the schedule.
  uint64_t position_of(uintptr_t address) const { return (number << 48) + (address - begin); }
  bool is_window() const { return group != nullptr; }
  bool starts_unwritten() const { return role == Role::kOutput || role == Role::kWorkspace; }
  bool is_result() const { return !is_window() && (role == Role::kOutput || role == Role::kInOut); }
  // "bytes 64..96 of x"
  std::string describe(uintptr_t from, uintptr_t to) const;
};

class Regions {
 public:
  void add(const GlobalBuffer& buffer, RankGroup* group = nullptr);
  const Region* holding(uintptr_t address) const;
  // Says how a range lies against the nearest region.
  std::string describe_stray(uintptr_t begin, uintptr_t end) const;

 private:
  std::vector<Region> regions_;
};

}  // namespace comm_ops::sim
