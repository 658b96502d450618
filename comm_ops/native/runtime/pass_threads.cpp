#include "pass_threads.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <exception>

#include "comm_ops/pass_settings.h"
#include "forks.h"
#include "settings.h"

namespace comm_ops {
namespace {

struct Pool {
  CommOpsThreadPool functions;
  // A forked child has none of the pool's threads, and OpenMP would wait for them for ever.
  Origin origin;
};

// Never freed, since another thread may be in a pass when it is replaced.
std::atomic<const Pool*> pool{nullptr};
std::atomic<uint32_t> most_ranks{1}, least_share{UINT32_MAX};

template <class Pick>
void update(std::atomic<uint32_t>& value, Pick pick) {
  for (uint32_t old = value; !value.compare_exchange_weak(old, pick(old));) {
  }
}

struct Team {
  const CommOpsThreadPool& functions;
  const std::function<void(uint32_t, uint32_t)>& body;
  std::fenv_t environment{};
  std::atomic<bool> failed{false};
  std::exception_ptr failure{};

  static void run(void* erased) {
    Team& team = *static_cast<Team*>(erased);
    // torch.set_flush_denormal reaches only its caller, and the bits must not depend on the thread.
    std::fenv_t own;
    std::fegetenv(&own);
    std::fesetenv(&team.environment);
    try {
      team.body(team.functions.threadNumber(), team.functions.teamSize());
    } catch (...) {
      if (!team.failed.exchange(true)) team.failure = std::current_exception();
    }
    std::fesetenv(&own);
  }
};

}  // namespace

cpu_set_t allowed_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) CPU_ZERO(&cores);
  return cores;
}

void note_neighbours(uint32_t ranks, uint32_t sharers, uint32_t cores) {
  update(most_ranks, [&](uint32_t old) { return std::max(old, ranks); });
  if (sharers > 1)
    update(least_share, [&](uint32_t old) { return std::min(old, cores / sharers); });
}

uint32_t pass_threads() {
  const Pool* const threads = pool.load(std::memory_order_acquire);
  // Each of the simulator's streams would get a team of its own.
  if (threads == nullptr || threads->origin.inherited() || simulating()) return 1;
  const CommOpsThreadPool& given = threads->functions;
  const uint32_t wanted = std::max(given.threadCount(), 1);
  const uint32_t ranks = std::max<uint32_t>(given.hostRanks, most_ranks);
  // All or one: with a smaller team, OpenMP ends the other threads, and torch starts them again.
  if (wanted == 1 || wanted > std::min<uint32_t>(given.hostCores / ranks, least_share)) return 1;
  const cpu_set_t cores = allowed_cores();
  return wanted <= static_cast<uint32_t>(CPU_COUNT(&cores)) ? wanted : 1;
}

void on_each_thread(const std::function<void(uint32_t, uint32_t)>& body) {
  const Pool* const threads = pool.load(std::memory_order_acquire);
  if (threads == nullptr) return body(0, 1);
  Team team{threads->functions, body};
  std::fegetenv(&team.environment);
  team.functions.parallel(Team::run, &team, 0, 0);
  if (team.failure) std::rethrow_exception(team.failure);
}

}  // namespace comm_ops

using namespace comm_ops;

void commOpsUseThreadPool(const CommOpsThreadPool* functions) {
  pool = functions ? new Pool{*functions, {}} : nullptr;
}

uint32_t commOpsPassThreads() { return pass_threads(); }
