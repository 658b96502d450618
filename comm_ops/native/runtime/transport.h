// How bytes get between ranks. There are two ways: shared memory, and an engine's callbacks.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm_ops/extensions.h"
#include "text.h"

namespace comm_ops {

enum class FaultKind : uint32_t { kDisagreement, kTimeout, kDeath, kAbort, kLink };

struct Fault {
  FaultKind kind;
  RankSet culprits;
  std::string field;  // of a disagreement
  std::string message;

  const char* kind_name() const;
  int32_t code() const;
};

// This rank's side of one exchange.
struct Offer {
  uint64_t agreement;  // nothing is read unless this is the same on all ranks
  const void* data;
  uint64_t bytes;           // per receiver
  uint64_t stride;          // between receivers' blocks; 0 if they get the same
  uint64_t lendable_bytes;  // per receiver, what peers may read in place; 0 forces a copy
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

  // These four are safe from any thread. The first fault is kept.
  virtual void raise(const Fault& fault) = 0;
  virtual std::optional<Fault> fault() const = 0;
  virtual uint64_t exchanges_entered() const = 0;
  virtual RankSet waiting_for() const { return 0; }

  // The rest has meaning only where memory is shared.
  virtual void check_peers() {}
  virtual void leave() {}
  virtual void set_calling_thread(uint64_t) {}
  // Whether `caller` sits in an exchange that this rank has not entered.
  virtual bool keeps_waiting(const Caller&) const { return false; }

  void throw_if_broken() const;
  [[noreturn]] void break_with(const Fault& fault);
};

// Copies an offer's blocks next to each other, `pitch` apart, leaving out that of rank `skipped`.
void pack_blocks(const Offer& offer, char* destination, uint64_t pitch, uint32_t size,
                 uint32_t skipped);

struct Engine {
  CommOpsCollective all_gather;
  CommOpsCollective all_to_all;
};

// Collective. Gives shared memory if that is allowed and works for all ranks.
std::unique_ptr<Transport> connect_through_engine(const Engine& engine, uint32_t rank,
                                                  uint32_t size, bool allow_shared_memory);

}  // namespace comm_ops
