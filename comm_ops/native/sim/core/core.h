// One simulated core during one launch.
#pragma once

#include <csetjmp>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "core/debug_state.h"
#include "core/findings.h"
#include "core/laps.h"
#include "core/local_memory.h"
#include "core/repeated_signals.h"
#include "core/vector_registers.h"
#include "cube/load_registers.h"
#include "sanitizer/clock.h"
#include "sim/buffers.h"
#include "sim/copy.h"

namespace comm_ops::sim {

struct Machine;
struct ProductState;
struct MatmulServer;
struct Region;
class Worker;

constexpr size_t kBlockBytes = 32;
constexpr size_t kRepeatBytes = 256;

constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

struct LocalBuffer {
  enum State : uint8_t { kIdle, kHeld, kQueued, kPlain, kReclaimed };

  uint8_t* data;
  Space space;
  uint32_t address;
  uint32_t bytes;  // as InitBuffer asked
  uint32_t room;   // fewer if it was reserved past the end of its pool or memory
  State state;
  const Arena* arena;
  Queue* queue;
  Site declared;
  Call allocated = {"", Site("", 0)};
  Call freed = {"", Site("", 0)};
  Ticks handed_over = {};  // by the last EnQue or FreeTensor
  bool was_dequeued = false;
  bool is_exposed = false;  // the kernel has taken its address
  uint8_t mirror = 0;       // which of UB's mirrors that address is in, if any
  int32_t user_tag = 0;

  bool is_given_back() const { return state == kIdle || state == kReclaimed; }
  Slot slot() { return {address, bytes, this}; }
};

struct Queue {
  QueueShape shape;
  std::vector<LocalBuffer*> buffers = {};
  std::vector<LocalBuffer*> queued = {};
  size_t next = 0;
};

struct RaisedFlag {
  Call call;
  Ticks ticks;
  int sets = 1;  // that no wait has taken
  bool was_set_twice = false;
};

// `tensor(i)` has handed this out. The load or store through it comes as a plain access.
struct Reference {
  Call call = {"", Site("", 0)};
  View element;
  uint64_t made_at = 0;  // in the core's calls
};

// The kernel makes this store to GM itself, after it has been announced.
struct ComingStore {
  uint8_t* data;
  size_t bytes;
  const Region* region;
  size_t old_hash;
  bool was_followed_by_load = false;
};

// All that starts afresh when a core takes its next block.
struct BlockState {
  AscendC::TPipe* pipe = nullptr;
  Site pipe_site = Site("", 0);
  std::list<LocalBuffer> buffers;
  std::list<Queue> queues;
  // The kernel has made addresses of its own, so a plain pointer may lead anywhere in UB.
  bool all_ub_is_exposed = false;
  bool keeps_ub_distances = false;         // and so uses no mirrors of UB
  std::map<int, RaisedFlag> raised_flags;  // by event and id
  std::map<int, uint8_t> reserved_event_ids;
  // The ids of M_MTE1 that the TPipe has set, and that the kernel has not waited for since.
  uint8_t flags_set_by_pipe = 0;
  LoadRegisters load;
  std::shared_ptr<ProductState> products;  // null until Mmad or Fixpipe needs it
  VectorRegisters vector;
  Combine atomic = Combine::kNone;
  ElementType atomic_type = ElementType::kFloat;
  bool has_small_pointer = false;
  uint64_t small_pointer_call = 0;  // the number of the latest access through one
  std::array<Reference, 4> references;
  size_t reference_count = 0;
  std::shared_ptr<MatmulServer> matmul_server;  // of a vector core, once it has made a request
};

enum class WaitKind : uint8_t { kBarrier, kFlag, kTurn, kPolling, kFetch };

struct Core : DebugCore, BlockState {
  Core() : DebugCore() {}

  Machine* machine = nullptr;
  Worker* worker = nullptr;
  CoreIdentity identity = {};
  LocalMemories memories;
  CoreClock clock;
  uint64_t calls = 0;
  RepeatedSignals signals;
  Laps laps;
  std::optional<ComingStore> coming_store;
  std::vector<std::pair<uintptr_t, std::string>> hidden_bytes;  // of GM, while it shows its past
  sigjmp_buf escape;
  WaitKind waits_for = WaitKind::kBarrier;
  std::optional<Call> null_context;  // the GetHcclContext of a group that is empty
  std::optional<Call> polls_at;
  const Region* last_read = nullptr;  // in GM
  std::string awaited;                // for a deadlock's report
  alignas(8) uint8_t decoy[256];

  std::string name() const { return name_of_core(is_cube, block); }
  Call latest_call() const { return {last_call, Site(file, line)}; }
  Place place(const Call& call, Pipe pipe = Pipe::kAll) const;

  // All synchronisation ends in one of these, which tell the observers. What `pipe` is given from
  // now on follows those instructions of this core, which `clock.after` names.
  void wait_for(Pipe pipe, const Ticks& instructions);
  // All that this core does from now on follows these instructions of any agent.
  void wait_for(const Horizon& instructions);
  void drain();

  // Poisons a range of the core's own memory, of which the chip promises nothing any more.
  void discard(uint8_t* data, size_t bytes);

  // Puts other bytes in GM until this core's next call, access or pause.
  void show_for_one_read(uintptr_t address, std::string bytes);
  void show_present();

  // Notes a finding, if the sanitizer is on.
  void report(Severity severity, const char* rule, const Call& call, const std::string& message,
              std::vector<Place> related = {});
  // For what stops a real chip: an error with the sanitizer on, else the end of the launch.
  void trap(const char* rule, const Call& call, const std::string& message,
            std::vector<Place> related = {});
  [[noreturn]] void fail(const char* rule, const Call& call, const std::string& message,
                         std::vector<Place> related = {});
  // For a finding with more than those take. One that is fatal does not return.
  void report(Finding finding);
};

extern thread_local Core* running_core;

// Every Ascend C call starts here.
Core& enter(const Call& call);
// And every access through a plain pointer here.
void enter_plainly(Core& core, const Call& call, AccessKind kind);
// Tells the scheduler and the windows of the `coming_store`, which has now been made.
void finish_store(Core& core);
// Runs the kernel for each block that falls to this core.
void run_blocks(Core& core);

// The checks at the end of a block, each beside the calls that it is about.
void check_leaks(Core& core, const Arena* arena);
void check_flags_consumed(Core& core);
void check_unit_flags(Core& core);

// On a cube core, a TPipe sets three flags for Matmul when it starts, and waits for them at its
// end.
void set_flags_of_pipe(Core& core);
void wait_for_flags_of_pipe(Core& core);

// NaN as half, bfloat16 and float, yet unlike anything that a kernel would store.
void poison(uint8_t* data, size_t bytes);

}  // namespace comm_ops::sim
