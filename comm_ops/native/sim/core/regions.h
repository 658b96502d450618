// The GM that a launch may touch.
#pragma once

#include <string>
#include <vector>

#include "core/findings.h"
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
  size_t padding = 0;       // as in GlobalBuffer
  std::string defect = {};  // likewise

  // Unlike the address, this is the same in every run, and so may decide the schedule.
  uint64_t position_of(uintptr_t address) const { return (number << 48) + (address - begin); }
  bool is_window() const { return group != nullptr; }
  bool starts_unwritten() const { return role == Role::kOutput || role == Role::kWorkspace; }
  bool is_result() const { return !is_window() && (role == Role::kOutput || role == Role::kInOut); }
  std::string subject() const { return is_window() ? kWindowsSubject : name; }
  // Whether the host survives an access to this range, which may lie outside the region.
  bool has_memory_at(uintptr_t from, uintptr_t to) const;
  // The size that this window would need to hold a range that ends there. 0 if that is no remedy.
  uint64_t window_need(uintptr_t from, uintptr_t to) const;
  // "bytes 64..96 of x"
  std::string describe(uintptr_t from, uintptr_t to) const;
};

class Regions {
 public:
  void add(const GlobalBuffer& buffer, RankGroup* group = nullptr);
  void add_system_workspace(const Launch& launch);
  const Region* holding(uintptr_t address) const;
  // The region from which a kernel must have come to this address, or null.
  const Region* origin_of(uintptr_t address) const;
  // False if a kernel may store there.
  bool is_read_only(uintptr_t begin, uintptr_t end) const;
  // Says how a range lies against its origin.
  std::string describe_stray(uintptr_t begin, uintptr_t end) const;

 private:
  std::vector<Region> regions_;
  uint64_t system_workspace_ = 0;  // its number
};

}  // namespace comm_ops::sim
