// The memory that a communicator's ranks share: a control block and two windows per rank.
// It is a file of its own, so it lasts until the slowest rank is done.
#pragma once

#include <sched.h>

#include <atomic>
#include <memory>

#include "comm_ops/communicator.h"
#include "heap.h"
#include "transport.h"

namespace comm_ops {

// Ranks built from different layouts refuse each other. Raise it with any change here or in the
// rendezvous messages.
constexpr uint32_t kProtocolVersion = 5;

// What a rank shows for one exchange. Its two mailboxes and windows alternate: nobody can start
// exchange n + 2 before everybody has entered n + 1, and so is done with n.
struct alignas(128) Mailbox {
  std::atomic<uint64_t> step;
  uint64_t agreement;
  uint64_t thread;
  uint64_t offset;  // in the rank's heap if lent, else in the segment
  uint64_t stride;
  uint64_t lent_end;  // 0 if the data is in the window
  bool lends_more;
};

struct RankSlot {
  Mailbox mailboxes[2];
  // Changes seldom, so that reading it costs waiters nothing.
  alignas(128) std::atomic<int32_t> cpu;
  std::atomic<uint32_t> has_left;
  std::atomic<uint64_t> thread;
  // Written once, before ControlBlock::first_fault names this rank.
  FaultKind fault_kind;
  uint64_t fault_after_step;  // all ranks had entered this one before the fault
  RankSet fault_culprits;
  char fault_field[64];
  char fault_message[1024];
  // Only a rank that has waited long reads these.
  std::atomic<uint64_t> refusals;
  std::atomic<char> refusal_reason[kReasonBytes];
  // Written once, before the rank's first exchange.
  cpu_set_t cores;
};

struct ControlBlock {
  uint64_t window_bytes;
  std::atomic<uint32_t> first_fault;  // 1 + the rank that raised it
  // A futex. Odd while someone sleeps on it; each waking moves it on.
  alignas(128) std::atomic<uint32_t> bell;
  RankSlot slots[kMaxRanks];
};

class Segment {
 public:
  static std::shared_ptr<Segment> create(uint32_t rank_count, uint64_t window_bytes);
  Segment(Descriptor file, uint32_t rank_count);

  const Descriptor& file() const { return file_; }
  char* start() const { return mapping_.start(); }
  ControlBlock& control() const { return *reinterpret_cast<ControlBlock*>(start()); }
  uint64_t window_offset(uint32_t rank, uint64_t step) const;

 private:
  Descriptor file_;
  uint64_t window_pitch_;
  Mapping mapping_;
};

// All that a rank needs to take part.
struct Membership {
  std::string name;
  uint32_t rank;
  std::shared_ptr<Segment> segment;
  std::vector<std::shared_ptr<PeerHeap>> heaps;  // by rank
};

std::unique_ptr<Transport> make_shared_memory_transport(Membership membership);

}  // namespace comm_ops
