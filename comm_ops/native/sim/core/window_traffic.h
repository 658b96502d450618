// What the members of one group send each other about its windows when they meet.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/core.h"

namespace comm_ops::sim {

struct RankGroup;

class WindowTraffic {
 public:
  WindowTraffic(Machine& machine, RankGroup& group) : machine_(machine), group_(group) {}

  // Comes before a read of a window. If this rank does not hold the bytes, the core waits for them.
  void fetch(Core& core, uintptr_t address, size_t bytes);
  bool has_requests() const { return !waiters_.empty(); }

  // Collective. Lands the members' writes and serves their requests. Returns what their Hccl
  // servers know, which a turn passes on to all.
  Horizon exchange();

 private:
  using Requests = std::vector<std::vector<size_t>>;  // chunks, by member

  std::vector<std::string> write_parcels();
  void serve(const Requests& requests);

  Machine& machine_;
  RankGroup& group_;
  std::set<size_t> requests_;
  std::vector<Core*> waiters_;
};

}  // namespace comm_ops::sim
