#include "core/scheduler.h"

#include <chrono>
#include <utility>

#include "comm_ops/device.h"
#include "comm_ops/interruption.h"
#include "core/machine.h"
#include "core/stack.h"

namespace comm_ops::sim {
namespace {

// The work of polling loops, in calls, with nothing changing anywhere, after which no change is
// expected any more.
constexpr uint64_t kHopelessPolling = 1 << 19;
// A long computation may also read the same inputs or large blocks again and again.
constexpr uint64_t kHopelessRereading = 1 << 22;
// Those are sums over a rank. A core that has only begun to wait must not be judged by the others.
constexpr uint64_t kLeastVainWorkOfACore = 1 << 12;
constexpr uint64_t kLapsBeforeFirstPause = 32;
constexpr uint64_t kMostPatience = 1 << 12;
constexpr uint64_t kMostWorkOfALap = 1 << 12;
// Cores that store as they poll would otherwise keep each other from ever meeting the other ranks.
constexpr uint64_t kMostResumptionsInARound = 64;
// A core that loops without being recognised as polling still lets others run this often.
constexpr uint64_t kReadsBetweenPauses = 1 << 16;
// Waits show that a kernel advances, but a loop of barriers must run into the timeout in the end.
constexpr uint64_t kWaitsThatCountAsProgress = 1 << 12;
constexpr size_t kRememberedReads = 1 << 12;
constexpr int kWatchMilliseconds = 50;
constexpr int64_t kGraceMilliseconds = 500;

int64_t milliseconds_now() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

}  // namespace

Scheduler::Scheduler(const Settings& settings, int rank)
    : timeout_seconds_(settings.timeout_seconds.value_or(timeout_seconds())),
      shuffles_(settings.seed != 0),
      random_(settings.seed * kAgentsPerRank + rank) {}

Scheduler::~Scheduler() {
  stop();
  Worker::release(workers_);
}

void Scheduler::adopt(std::deque<Core>& cores) {
  workers_ = Worker::hire(cores.size());
  cores_ = &cores;
  unfinished_ = cores.size();
  last_watched_ = milliseconds_now();
  for (size_t i = 0; i < cores.size(); ++i) {
    Core& core = cores[i];
    core.worker = workers_[i];
    core.worker->core = &core;
    core.thread_id = core.worker->thread_id;
    core.memories.attach(core.worker->memory, *core.machine->launch.chip.facts, core.is_cube);
    core.ub = core.memories[Space::kUb].data;
    core.ub_bytes = core.memories[Space::kUb].bytes;
    for (int index = 0; index < kSpaceCount - int(Space::kL1); ++index) {
      const LocalMemory& memory = core.memories[Space(int(Space::kL1) + index)];
      core.cube_memories[index] = {memory.data, memory.bytes};
    }
    ready_.push_back(&core);
  }
}

Core* Scheduler::pick() {
  if (failed_) return nullptr;
  if (ready_.empty() && version_pollers_saw_ != memory_version_ &&
      ++resumptions_in_round_ <= kMostResumptionsInARound) {
    resume_pollers();
  }
  if (ready_.empty()) return nullptr;
  auto chosen = find_focus();
  if (chosen == ready_.end()) chosen = ready_.begin() + (shuffles_ ? random_() % ready_.size() : 0);
  Core* next = *chosen;
  ready_.erase(chosen);
  return next;
}

std::deque<Core*>::iterator Scheduler::find_focus() {
  const DebugCore* focus = comm_ops_sim_focus;
  return focus ? std::find(ready_.begin(), ready_.end(), focus) : ready_.end();
}

void Scheduler::preempt(Core& core) {
  core.state = CoreState::kReady;
  ready_.push_back(&core);
  switch_from(core);
}

void Scheduler::hand_to(Core* core) {
  running_ = core;
  if (core == nullptr) return launcher_.give();
  core->state = CoreState::kRunning;
  core->worker->baton.give();
}

void Scheduler::switch_from(Core& core) {
  core.show_present();
  hand_to(pick());
  core.worker->baton.take();
  if (failed_) abandon(core);
}

void Scheduler::run_until_idle() {
  resumptions_in_round_ = 0;
  Core* first = pick();
  if (first == nullptr) return;
  watch();
  hand_to(first);
  while (!launcher_.take_within(kWatchMilliseconds)) watch();
}

void Scheduler::watch() {
  const int64_t now = milliseconds_now();
  const auto limit = static_cast<int64_t>(timeout_seconds_ * 1000);
  const uint64_t progress = progress_.load(std::memory_order_relaxed);
  // With a limit here, others keep waiting: only this rank can say which core hangs, and where.
  if (progress != progress_seen_ || limit != 0) comm_ops::note_progress();
  // Time in which the whole process was suspended is not the kernel's.
  stalled_milliseconds_ += std::min(now - std::exchange(last_watched_, now), kGraceMilliseconds);
  if (work_is_cancelled()) {
    // Ctrl-C stops a kernel in the way that its deadline would.
    stalled_milliseconds_ = std::max(stalled_milliseconds_, limit + 1);
  } else if (progress != progress_seen_ || limit == 0) {
    stalled_milliseconds_ = 0;
  }
  progress_seen_ = progress;
  const bool was_overdue = overdue_.exchange(stalled_milliseconds_ > limit);
  // A signal may strike inside malloc, so it is only for a core that ignores `overdue_`.
  if (was_overdue && stalled_milliseconds_ > limit + kGraceMilliseconds) {
    if (Core* core = running_) core->worker->interrupt();
  }
}

std::string Scheduler::overdue_message() const {
  return format(
      "for %g s no block has finished and no Hccl turn has run; the kernel seems to loop "
      "for ever (if it is only slow, raise the timeout)",
      timeout_seconds_);
}

void Scheduler::fail_overdue(Core& core, const Call& call) {
  overdue_ = false;
  core.fail("hang", call, overdue_message());
}

void Scheduler::stop() {
  if (cores_ == nullptr || finished()) return;
  failed_ = true;
  for (Core& core : *cores_) {
    if (core.state == CoreState::kNotStarted || core.state == CoreState::kFinished) continue;
    hand_to(&core);
    launcher_.take();
  }
}

void Scheduler::wait(Core& core, WaitKind kind) {
  Habits& habits = habits_of(core);
  habits.reads_without_pause = 0;
  if (kind != WaitKind::kPolling && ++habits.waits < kWaitsThatCountAsProgress) note_progress();
  core.state = CoreState::kWaiting;
  core.waits_for = kind;
  core.machine->tell(&Observer::paused, core);
  switch_from(core);
  core.machine->tell(&Observer::resumed, core);
}

void Scheduler::wake(Core& core) {
  if (core.state != CoreState::kWaiting || core.waits_for == WaitKind::kPolling) return;
  core.state = CoreState::kReady;
  ready_.push_back(&core);
  vain_work_ = {};
}

void Scheduler::leave(Core& core) {
  core.show_present();
  core.state = CoreState::kFinished;
  --unfinished_;
  hand_to(pick());
}

void Scheduler::abandon(Core& core) {
  failed_ = true;
  unwind_to(core.escape);
}

void Scheduler::pause(Core& core, Pause kind, uint64_t weight) {
  Habits& habits = habits_of(core);
  if (std::exchange(habits.pause, kind) != kind) habits.vain_work = 0;
  habits.vain_work = std::min(habits.vain_work, vain_work_[static_cast<int>(kind)]) + weight;
  vain_work_[static_cast<int>(kind)] += weight;
  if (pollers_.empty()) version_pollers_saw_ = memory_version_;
  pollers_.push_back(&core);
  wait(core, WaitKind::kPolling);
}

void Scheduler::resume_pollers() {
  for (Core* core : pollers_) {
    core->state = CoreState::kReady;
    ready_.push_back(core);
  }
  pollers_.clear();
}

bool Scheduler::has_hope(const Habits& habits) const {
  const Pause kind = habits.pause;
  const uint64_t limit = kind == Pause::kPolling ? kHopelessPolling : kHopelessRereading;
  return kind == Pause::kBusy || habits.vain_work < kLeastVainWorkOfACore ||
         vain_work_[static_cast<int>(kind)] < limit;
}

bool Scheduler::polls_with_hope() const {
  return std::any_of(pollers_.begin(), pollers_.end(), [&](const Core* core) {
    return has_hope(habits_[core->clock.agent() % kAgentsPerRank]);
  });
}

void Scheduler::note_global_write() {
  ++memory_version_;
  vain_work_ = {};
}

void Scheduler::note_past_shown(Core& core) {
  habits_of(core).sees_past = true;
  vain_work_ = {};
}

// True if the core has read this address since GM last changed, so that it can learn nothing new.
bool Scheduler::rereads(Habits& habits, uintptr_t address) {
  if (habits.version != memory_version_) {
    habits.version = memory_version_;
    habits.repeats = 0;
    habits.patience = 1;
    habits.reads_since_change.clear();
  }
  if (habits.reads_since_change.size() > kRememberedReads) habits.reads_since_change.clear();
  if (!habits.reads_since_change.insert(address).second) return true;
  uint64_t& vain = vain_work_[static_cast<int>(Pause::kRereading)];
  vain -= vain > 0;
  return false;
}

void Scheduler::pause_on_read(Core& core, const Call& call, bool may_be_flag) {
  Habits& habits = habits_of(core);
  const bool has_reread = habits.repeats >= habits.patience || habits.reads_in_laps > 0;
  Pause kind = has_reread ? Pause::kRereading : Pause::kBusy;
  uint64_t weight = std::exchange(habits.repeats, 0);
  if (const uint64_t work = core.laps.take_repeated_work();
      core.laps.laps_of_loop() >= kLapsBeforeFirstPause) {
    kind = may_be_flag ? Pause::kPolling : Pause::kRereading;
    // The work may date from before the last change of GM, and the count of reads does not.
    weight = std::min(work, std::max(weight, habits.reads_in_laps) * kMostWorkOfALap);
  }
  habits.reads_in_laps = 0;
  const uint64_t version = memory_version_;
  core.awaited = "polls memory that nobody changes";
  core.polls_at = call;
  pause(core, kind, weight);
  core.polls_at.reset();

  // Ordinary loops read things again too. Doubling the patience keeps their pauses few.
  const bool waits_for_others = version != memory_version_ || !has_hope(habits);
  const auto next = [&](uint64_t patience) {
    return waits_for_others ? 1 : std::min(2 * patience, kMostPatience);
  };
  habits.patience = next(habits.patience);
  habits.lap_patience = next(habits.lap_patience);
}

void Scheduler::before_global_read(Core& core, const Call& call, uintptr_t address,
                                   bool may_be_flag) {
  Habits& habits = habits_of(core);
  core.laps.note_read(address, core.calls);
  if (std::exchange(habits.sees_past, false)) return;
  const uint64_t laps = core.laps.streak().laps;
  if (laps == kLapsBeforeFirstPause) habits.lap_patience = 1;
  const bool rereads_flag =
      may_be_flag && rereads(habits, address) && ++habits.repeats >= habits.patience;
  const bool goes_round =
      laps >= kLapsBeforeFirstPause && ++habits.reads_in_laps >= habits.lap_patience;
  if (rereads_flag || goes_round || ++habits.reads_without_pause >= kReadsBetweenPauses) {
    return pause_on_read(core, call, may_be_flag);
  }
  if (shuffles_ && --habits.reads_until_preemption == 0) {
    // Ever longer turns give early interleavings without a thread switch per instruction.
    habits.reads_until_preemption = 1 + random_() % habits.preemption_range;
    habits.preemption_range *= 4;
    preempt(core);
  }
}

}  // namespace comm_ops::sim
