// Checks each access against the shadow memory: for races, and for reads of unwritten bytes.
#pragma once

#include <tuple>
#include <unordered_map>

#include "core/core.h"
#include "core/events.h"
#include "core/packet.h"
#include "sanitizer/history.h"
#include "sanitizer/polled_flags.h"
#include "sanitizer/repeated_values.h"
#include "sanitizer/scalar_cache.h"

namespace comm_ops::sim {

struct RankGroup;

class Sanitizer : public Observer {
 public:
  explicit Sanitizer(Machine& machine);

  void block_started(Core& core) override;
  void touched(Issued& instruction, const Touch& touch) override;
  void retired(Issued& instruction) override;
  void ordered(const Ordered& order) override;
  void discarded(Core& core, const Range& range) override;
  // The kernel has made a store to GM that was announced.
  void store_made(const Core& core, const ComingStore& store);
  void finish(bool completed);
  bool saw_input_written() const { return !written_inputs_.empty(); }

  Shadow& shadow_of_global_memory() { return global_; }
  ScalarCaches& scalar_caches() { return scalar_caches_; }

  // An Hccl server may touch a turn's buffers from its Commit until its Wait. False for a read of
  // bytes that were never written.
  bool server_access(const Call& call, AccessKind kind, Pipe pipe, const Moment& moment,
                     const Range& range);
  // For a copy within GM that no core makes. The garbage is counted in bytes from the range's
  // start.
  // Given a `reader`, unwritten bytes count too, as garbage that this call makes.
  std::vector<Dataflow::Garbage> garbage_in(const Range& range, const Call* reader);
  void mark_garbage(const Range& range, const std::vector<Dataflow::Garbage>& garbage);
  // Garbage goes where it cannot be followed, so it may reach a result.
  void lose_track(Suspects suspects) { lost_ |= suspects; }
  void lose_track(const Core& core, const Range& range);
  void report_unwritten_send(const Call& call, const Moment& moment, const Range& range);
  // Reports writes to a send buffer that are complete when its turn is `due`, but not at the
  // `early` moment at which the server may read it.
  void check_early_send(const Call& call, const Moment& early, const Moment& due,
                        const Range& range);
  // All ticks of this launch are above this one.
  Tick first_tick() const { return first_tick_; }

  // A wait of shmem has ended at this value. The core now follows the writes that it needed.
  void follow_signal(Core& core, const Range& range, long double value,
                     const SignalTest& ends_wait);

  // A write to a window is replayed on each rank that holds the bytes. There is a packet for each
  // member. read_peer returns what that rank's server knows.
  void write_for_peers(RankGroup& group, std::vector<PacketWriter>& packets);
  Horizon read_peer(RankGroup& group, PacketReader& packet);
  // The last writes to chunks of this rank's windows, for a rank that starts to hold them.
  void write_history(RankGroup& group, const std::vector<size_t>& chunks, PacketWriter& packet);
  void read_history(RankGroup& group, PacketReader& packet);

 private:
  struct LoggedAccess {
    Access access;
    Range range;
  };

  using OperandSite = std::tuple<int, int, const char*>;  // the line, the operand and the file

  struct UnwrittenRead {
    Access access;
    uintptr_t begin;
    uintptr_t end;
  };

  struct VectorOperand {
    bool has_had_values = false;
    Suspects suspect = 0;
    std::vector<UnwrittenRead> unwritten;  // the calls that found it unwritten throughout
  };

  struct InputReads {
    std::vector<LoggedAccess> first;
    std::map<int, LoggedAccess> rest;  // one for each pipe of each core
  };

  void read(Issued& instruction, const Range& range, int operand);
  void look_for_flag(Issued& instruction, Access& read, const Range& range);
  void write(Issued& instruction, const Range& range, AccessKind kind, const uint8_t* incoming);
  Access describe(const Issued& instruction, const Range& range, AccessKind kind);
  Access describe(const Call& call, AccessKind kind, Pipe pipe, const Moment& server);
  Shadow& shadow_of(int agent, const Range& range);
  // Checks an access against the history of its range and enters it there. `inspect` sees each
  // segment first. `core` is null for the server and for other ranks.
  template <class Inspect>
  void record(Core* core, const Access& access, const Range& range, const uint8_t* incoming,
              Inspect&& inspect);
  void keep_old_bytes(const Access& write, const Range& range);
  void note_window_write(const Access& write, const Range& range);
  void check_line_of_signal(const Access& store, const Range& range);
  void record_plainly(const Access& access, const Range& range);
  bool is_ordered(Core* core, const Access& earlier, const Access& later);
  void check_pair(Core* core, const Access& earlier, const Access& later, const Range& overlap,
                  const uint8_t* incoming);
  bool defer_input_read(const Access& access, const Range& range);
  void note_input_store(const Core* core, const Access& store, const Range& range,
                        const uint8_t* incoming);
  std::string name_range(const Access& access, uintptr_t begin, uintptr_t end) const;
  void report_garbage(const Access& user, const Content& content, const Region* region,
                      const std::string& message);
  VectorOperand& vector_operand(const Call& call, int operand);
  Suspects suspect(const Call& call, int operand);
  UnwrittenRead unwritten_read(const Issued& instruction, const Dataflow::Source& source);
  void report_unwritten(const UnwrittenRead& read);
  void check_vector_operands();
  void check_results();
  void save_history();

  Machine& machine_;
  const uint32_t launch_;
  const Tick first_tick_;
  uint64_t last_sequence_ = 0;
  uint64_t landings_ = 0;
  Shadow global_;
  std::vector<std::array<Shadow, kSpaceCount>> local_{kAgentsPerRank};
  std::unordered_map<const Region*, InputReads> input_reads_;
  std::set<const Region*> written_inputs_;
  std::map<OperandSite, VectorOperand> vector_operands_;
  size_t suspect_count_ = 0;
  Suspects lost_ = 0;
  PolledFlags flags_;
  ScalarCaches scalar_caches_;
  RepeatedValues repeated_values_;
};

}  // namespace comm_ops::sim
