// A rank's Hccl server for one group: it takes transfers from one core and runs their turns in
// order.
#pragma once

#include <list>

#include "core/batch_write.h"
#include "core/core.h"
#include "core/hccl_turn.h"

namespace comm_ops::sim {

struct HcclClient {
  struct Handle {
    Call call;
    int repeat;
    int commits = 0;
    int waits = 0;
    int last_answer = -1;  // of Query
  };

  Core* core;
  RankGroup* group;
  Call init;
  bool drives;
  bool checks_tiling;
  std::vector<uint32_t> tiled_collectives = {};
  std::vector<Handle> handles = {};
  size_t group_syncs = 0;
  // The server's number for handle 0. After Finalize, a core may go on with a new Hccl object.
  int first_task = 0;
  std::optional<Call> last_wait = {};
  Tick last_wait_tick = 0;
  std::optional<Call> finalize = {};
  std::optional<Moment> cleared_counters = {};
};

class HcclServer {
 public:
  HcclServer(Machine& machine, RankGroup& group) : machine_(machine), group_(group) {}

  // For cores. Only the driving client commits.
  HcclClient& connect(HcclClient client) { return clients_.emplace_back(std::move(client)); }
  void prepare(HcclClient& client, const Call& call, const Transfer& transfer);
  // The next transfer that is prepared will wait for this task of another group's server.
  void follow(const HcclServer& other, int task) { next_follows_.push_back({&other, task}); }
  // The latest Hccl object of this core, or null.
  const HcclClient* client_on(const Core& core) const;
  void commit(Core& core, int task);
  int finished_turns(int task) const;
  void wait(Core& core, int task, int turns);
  // Makes `core` follow the first `turns` turns of `task`, which have finished.
  void observe(Core& core, int task, int turns);
  void poll(Core& core);

  // For the meeting of ranks. The next work is a turn, which needs the whole group, or a batch.
  bool has_turn() const { return done_ < released_ && !turns_[done_].batch; }
  bool has_batch() const { return done_ < released_ && turns_[done_].batch; }
  bool is_awaited() const { return !waiters_.empty() || polled_; }
  // Whether its next turn is committed, but waits for a transfer of another group.
  bool is_held_back() const {
    return done_ == released_ && done_ < static_cast<int>(turns_.size()) && turns_[done_].committed;
  }
  int turns_done() const { return done_; }
  TurnShape next_turn() const { return turns_[done_].plan.shape; }
  Horizon horizon_of_next_turn() const { return has_turn() ? turns_[done_].horizon : Horizon(); }
  Horizon horizon() const { return done_ > 0 ? turns_[done_ - 1].horizon : Horizon(); }
  Tick ticks() const { return turns_.empty() ? 0 : turns_.back().last_tick; }
  // Both give false, with a finding, if the launch cannot go on.
  bool run_turn(const std::vector<TurnShape>& shapes, const Horizon& servers);
  bool run_batch();

  void check_protocol();

 private:
  struct Task {
    Call call;
    int first_turn;
    int repeat;
    int commits = 0;
  };

  struct ForeignTask {
    const HcclServer* server;
    int task;
  };

  struct Turn {
    Call call;
    TurnPlan plan;
    Tick last_tick;  // counted from the start of the launch
    std::optional<Batch> batch = {};
    bool committed = false;
    std::vector<ForeignTask> follows = {};
    // Set if the server may copy this turn's send buffer during the turn before: what it knows of
    // the cores from the Prepare call.
    std::optional<Horizon> read_early = {};
    Horizon horizon = {};  // at first of its Commit; once it has run, of its end
    Horizon start = {};    // of its Commit and those before it
  };

  struct Waiter {
    Core* core;
    int task;
    int turns;
  };

  void check_bounds(Core& core, const Turn& turn, int repetition);
  void fetch_sources(Core& core, const Turn& turn);
  // The server's moment after this many ticks of the launch.
  Moment moment(Tick ticks, const Horizon& known) const;
  Moment start_of_batch(const Turn& turn) const;
  bool may_read_early(const HcclClient& client, const TurnPlan& plan, int repetition) const;
  void check_early_read(int index);
  void release_turns();
  void release_turn();
  void finish_turn(size_t bytes);
  void report_mismatch(const std::vector<TurnShape>& shapes);
  void check_session(const HcclClient& driver);

  Machine& machine_;
  RankGroup& group_;
  std::list<HcclClient> clients_;
  HcclClient* driver_ = nullptr;
  std::vector<Task> tasks_;
  std::vector<Turn> turns_;
  std::vector<ForeignTask> next_follows_;
  int released_ = 0;  // turns that are committed and follow nothing unfinished, like all before
  int done_ = 0;
  std::vector<Waiter> waiters_;
  bool polled_ = false;
};

}  // namespace comm_ops::sim
