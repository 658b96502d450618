// What GM held before each write of this launch.
//
// A read that is not ordered after a write may come first on a chip. Showing it the old bytes tells
// a polling loop, which waits, from a race, which goes on.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "core/packet.h"
#include "sanitizer/shadow.h"

namespace comm_ops::sim {

class PastValues {
 public:
  // Call this before the bytes change. Writes of one `landing` all change them at once, later.
  void note(const Access& write, uintptr_t begin, uintptr_t end, uint64_t landing);
  // The range as it was before the writes that `read` does not follow. Empty if none is on record.
  std::string before_unknown_writes(const Access& read, uintptr_t begin, uintptr_t end) const;

  // For a rank that starts to hold whole pages of a window. They begin at `base`, and addresses
  // travel as offsets from there.
  void put(PacketWriter& packet, uintptr_t base, uintptr_t end) const;
  void get(PacketReader& packet, uintptr_t base);

 private:
  // The part of one write that lies in one page.
  struct Change {
    uintptr_t begin;
    uint32_t bytes;
    int32_t agent;
    uint64_t lane;
    Tick tick;
    uint64_t landing;
  };
  struct Record {
    Change change;
    std::string old;  // repeated, if it is shorter than the change
  };

  std::unordered_map<uintptr_t, std::vector<Record>> pages_;
  size_t bytes_ = 0;
};

}  // namespace comm_ops::sim
