// Explains a round in which nothing could happen, from this rank's side.
#pragma once

#include <vector>

namespace comm_ops::sim {

struct Machine;

struct Standstill {
  std::vector<int> committed;  // ranks that are ready for the next Hccl turn
  std::vector<int> uncommitted;
  std::vector<int> unfinished;
};

void report_deadlock(Machine& machine, const Standstill& ranks);

}  // namespace comm_ops::sim
