// How bytes get between ranks. There are two ways: shared memory, and an engine's callbacks.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm_ops/call.h"
#include "comm_ops/group_control.h"
#include "comm_ops/large_pass.h"
#include "settings.h"
#include "staging.h"
#include "text.h"

namespace comm_ops {

enum class FaultKind : uint32_t {
  kDisagreement,
  kTimeout,
  kDeath,
  kAbort,
  kLink,
  kRefusal,
  kInterrupt,
  kRejection
};

struct Fault {
  FaultKind kind;
  RankSet culprits;
  std::string field;  // of a disagreement
  std::string message;

  const char* kind_name() const;
  int32_t code() const;
};

// `call` is as Waiter::describe_call() gives it.
Fault refusal_fault(RankSet refusers, RankSet callers, const std::string& call,
                    const std::string& reason);
// The most of a refusal's reason that reaches peers.
constexpr size_t kReasonBytes = 512;

// Whether ranks' names for their calling threads fit together. 0 fits any.
class ThreadMatch {
 public:
  bool add(uint64_t thread) {
    if (named_ == 0) named_ = thread;
    return thread == 0 || thread == named_;
  }

 private:
  uint64_t named_ = 0;
};

// This rank's side of one exchange.
struct Offer {
  uint64_t agreement;  // nothing is read unless this is the same on all ranks
  const void* data;
  uint64_t bytes;           // per receiver
  uint64_t stride;          // between receivers' blocks; 0 if they get the same
  uint64_t lendable_bytes;  // per receiver, what peers may read in place; 0 forces a copy
  uint64_t thread = 0;      // must pass ThreadMatch too
  bool lends_more = false;  // the data leads peers to device memory, which they read in place
};

// The same for an uneven one.
struct UnevenOffer {
  uint64_t agreement;
  uint64_t thread;
  const Piece* pieces;
  uint32_t count;   // per receiver
  uint32_t stride;  // between receivers' pieces; 0 if they get the same

  const Piece* pieces_for(uint32_t rank) const { return pieces + uint64_t{rank} * stride; }
};

struct Outcome {
  bool agreed;
  bool any_lent;
  bool all_lent;  // then all `lendable_bytes` may be read
};

// A thread of some process, as far as peers can tell them apart.
struct Caller {
  uint64_t process;
  uint64_t thread;
};

// The owner of a transport, as seen from inside a wait.
class Waiter {
 public:
  // "call 7 (AllGatherAdd)"
  virtual std::string describe_call() const = 0;
  virtual Timeout timeout() const = 0;
  // How many calls this rank had refused before this one.
  virtual uint64_t refusals_before_call() const = 0;
  // Called repeatedly once a wait has gone on for a second.
  virtual void still_waiting_for(const std::vector<Caller>& callers) = 0;

 protected:
  ~Waiter() = default;
};

class Transport {
 public:
  Transport(std::string name, uint32_t rank, uint32_t size)
      : name(std::move(name)), rank(rank), size(size) {}
  virtual ~Transport() = default;

  const std::string name;
  const uint32_t rank;
  const uint32_t size;

  virtual bool shares_memory() const = 0;
  virtual uint64_t window_bytes() const = 0;
  virtual uint64_t configured_bytes() const = 0;
  // The best size for each of `blocks` blocks in a turn whose data has to be copied.
  virtual uint64_t turn_bytes(uint64_t blocks) const = 0;
  virtual void* window() = 0;
  // Fills parts[0..size) if the ranks agree. Throws the fault if there is or comes one.
  virtual Outcome exchange(const Offer& offer, const void** parts, Waiter& waiter) = 0;
  // The same, with `count` pieces from each rank.
  virtual Outcome exchange(const UnevenOffer& offer, Piece* received, Waiter& waiter) = 0;
  virtual bool is_read_in_place(const void*) const { return false; }
  virtual void set_uneven_all_to_all(CommOpsEngineUnevenCollective) {}

  Staging staging;
  char* stage(uint64_t bytes) {
    return staging.take(static_cast<char*>(window()), window_bytes(), bytes);
  }

  // These five are safe from any thread. The first fault is kept.
  virtual void raise(const Fault& fault) = 0;
  virtual std::optional<Fault> fault() const = 0;
  virtual uint64_t exchanges_entered() const = 0;
  virtual RankSet waiting_for() const { return 0; }
  // Lets peers that wait for this rank see its count of refused calls. It does not wait for them.
  virtual void show_refusals(uint64_t count, const std::string& latest_reason) = 0;

  // The rest has meaning only where memory is shared.
  virtual void check_peers() {}
  virtual void leave() {}
  virtual void set_calling_thread(uint64_t) {}
  // Whether `caller` sits in an exchange that this rank has not entered.
  virtual bool keeps_waiting(const Caller&) const { return false; }

  Fault interruption(const std::string& call) const;
  void throw_if_broken() const;
  [[noreturn]] void break_with(const Fault& fault);
};

// For an exchange that copies `bytes` on each rank to where peers or the engine read them.
inline Copier staging_copier(uint64_t bytes, uint32_t ranks) {
  return {"staging", bytes, ranks, Reader::kPeer};
}

// Copies an offer's blocks next to each other, `pitch` apart, leaving out that of rank `skipped`.
void pack_blocks(const Offer& offer, char* destination, uint64_t pitch, uint32_t size,
                 uint32_t skipped);

struct Engine {
  // As CommOpsCollective.
  using Collective = std::function<int32_t(const void*, void*, uint64_t, double)>;

  Collective all_gather;
  Collective all_to_all;
  void (*post_notice)(const char*) = nullptr;
  std::optional<Timeout> timeout = {};
};

// Collective. Gives shared memory if that is allowed and works for all ranks.
std::unique_ptr<Transport> connect_through_engine(const Engine& engine, uint32_t rank,
                                                  uint32_t size, bool allow_shared_memory);

}  // namespace comm_ops
