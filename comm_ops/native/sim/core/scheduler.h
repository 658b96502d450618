// Runs a rank's cores one at a time, in an order that depends only on the seed.
#pragma once

#include <atomic>
#include <deque>
#include <random>
#include <unordered_set>

#include "core/core.h"
#include "core/settings.h"
#include "core/workers.h"

namespace comm_ops::sim {

class Scheduler {
 public:
  Scheduler(const Settings& settings, int rank);
  ~Scheduler();

  // On the launching thread.
  void adopt(std::deque<Core>& cores);
  // Returns when every core has finished, waits or polls, or one has failed.
  void run_until_idle();
  // Throws unfinished cores out of the kernel.
  void stop();
  void resume_pollers();
  bool failed() const { return failed_; }
  bool finished() const { return unfinished_ == 0; }
  // True while a core that has paused on a read is under the deadlock limit.
  bool polls_with_hope() const;
  std::string overdue_message() const;

  // On a core's thread.
  void wait(Core& core, WaitKind kind);
  void leave(Core& core);
  [[noreturn]] void abandon(Core& core);
  // Comes before each read of GM. `may_be_flag` is for small reads of memory that others can write.
  void before_global_read(Core& core, const Call& call, uintptr_t address, bool may_be_flag);
  // The core is reading old bytes, so it can go on although GM does not change.
  void note_past_shown(Core& core);
  // Lets everything else run first, the other ranks too.
  void poll(Core& core, uint64_t weight) { pause(core, Pause::kPolling, weight); }
  void at_call(Core& core, const Call& call) {
    if (comm_ops_sim_focus != nullptr && find_focus() != ready_.end()) preempt(core);
    if (overdue_.load(std::memory_order_relaxed)) fail_overdue(core, call);
  }

  // On either.
  void wake(Core& core);
  void mark_failed() { failed_ = true; }
  void note_global_write();
  void note_progress() { progress_.fetch_add(1, std::memory_order_relaxed); }

 private:
  // Why a core lets others run after a read, from the surest sign of polling to none.
  enum class Pause : uint8_t { kPolling, kRereading, kBusy };

  struct Habits {
    Pause pause = Pause::kBusy;
    uint64_t vain_work = 0;  // in pauses of that kind
    bool sees_past = false;
    uint64_t reads_in_laps = 0;
    uint64_t lap_patience = 1;
    uint64_t reads_until_preemption = 1;
    uint64_t preemption_range = 4;
    uint64_t reads_without_pause = 0;
    uint64_t waits = 0;
    uint64_t version = 0;
    uint64_t repeats = 0;
    uint64_t patience = 1;
    std::unordered_set<uintptr_t> reads_since_change;
  };

  Habits& habits_of(const Core& core) { return habits_[core.clock.agent() % kAgentsPerRank]; }
  std::deque<Core*>::iterator find_focus();
  void preempt(Core& core);
  Core* pick();
  void hand_to(Core* core);
  void switch_from(Core& core);
  void pause(Core& core, Pause kind, uint64_t weight);
  void pause_on_read(Core& core, const Call& call, bool may_be_flag);
  bool has_hope(const Habits& habits) const;
  bool rereads(Habits& habits, uintptr_t address);
  void watch();
  [[noreturn]] void fail_overdue(Core& core, const Call& call);

  const double timeout_seconds_;
  const bool shuffles_;
  std::mt19937_64 random_;
  std::deque<Core>* cores_ = nullptr;
  std::vector<Worker*> workers_;
  std::vector<Habits> habits_{kAgentsPerRank};
  std::deque<Core*> ready_;
  std::vector<Core*> pollers_;
  Baton launcher_;
  size_t unfinished_ = 0;
  bool failed_ = false;

  uint64_t memory_version_ = 1;
  uint64_t version_pollers_saw_ = 0;
  uint64_t resumptions_in_round_ = 0;
  std::array<uint64_t, 3> vain_work_ = {};  // for each kind of pause, since GM last changed

  std::atomic<Core*> running_ = nullptr;
  std::atomic<uint64_t> progress_ = 0;
  std::atomic<bool> overdue_ = false;
  uint64_t progress_seen_ = 0;
  int64_t last_watched_ = 0;
  int64_t stalled_milliseconds_ = 0;
};

}  // namespace comm_ops::sim
