#include "core/workers.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <mutex>

#include "comm_ops/error.h"
#include "core/crashes.h"
#include "core/machine.h"

namespace comm_ops::sim {
namespace {

struct Pool {
  std::mutex mutex;
  std::vector<Worker*> idle;
  pid_t process = 0;
};

// Never destroyed: its threads are still parked when the process exits.
Pool& pool() {
  static Pool* const pool = new Pool;
  return *pool;
}

// What lies below it stays unreadable, so that an overflow faults.
void* map_stack() {
  constexpr size_t kBytes = Worker::kStackBytes;
  void* mapping =
      mmap(nullptr, 3 * kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  auto* stack = reinterpret_cast<void*>(round_up(uintptr_t(mapping) + kBytes, kBytes));
  if (mprotect(stack, kBytes, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  return stack;
}

// Ascend C has no exceptions, so any is the simulator's own.
void run_guarded(Core& core) {
  try {
    run_blocks(core);
  } catch (const std::exception& error) {
    report_own_fault(core, cause_of(error));
  }
}

}  // namespace

void Baton::take() {
  while (sem_wait(&semaphore_) != 0) continue;
}

bool Baton::take_within(int milliseconds) {
  timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_nsec += milliseconds * 1'000'000L;
  deadline.tv_sec += deadline.tv_nsec / 1'000'000'000;
  deadline.tv_nsec %= 1'000'000'000;
  while (sem_timedwait(&semaphore_, &deadline) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

Worker::Worker() : memory(LocalMemories::map()) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, map_stack(), kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const auto start = [](void* self) -> void* { static_cast<Worker*>(self)->serve(); };
  const int error = pthread_create(&thread_, &attributes, start, this);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw Error(ACLNN_ERR_RUNTIME_ERROR,
                format("cannot start a thread for a simulated core: %s; raise `ulimit -u`, or run "
                       "fewer ranks on this host",
                       std::strerror(error)));
  }
}

std::vector<Worker*> Worker::hire(size_t count) {
  std::lock_guard lock(pool().mutex);
  std::vector<Worker*>& idle = pool().idle;
  if (pool().process != getpid()) idle.clear();  // threads do not survive a fork
  pool().process = getpid();
  while (idle.size() < count) idle.push_back(new Worker);

  std::vector<Worker*> hired(idle.begin(), idle.begin() + count);
  idle.erase(idle.begin(), idle.begin() + count);
  for (Worker* worker : hired) {
    worker->started_.take();
    worker->started_.give();
  }
  return hired;
}

void Worker::release(const std::vector<Worker*>& workers) {
  std::lock_guard lock(pool().mutex);
  pool().idle.insert(pool().idle.begin(), workers.begin(), workers.end());
}

void Worker::interrupt() { pthread_kill(thread_, kInterruptSignal); }

void Worker::serve() {
  pthread_setname_np(pthread_self(), "ascend-core");
  prepare_thread_for_crashes();
  thread_id = static_cast<int32_t>(syscall(SYS_gettid));
  started_.give();
  for (;;) {
    baton.take();
    running_core = core;
    const int signal = sigsetjmp(core->escape, 0);
    if (signal == 0) run_guarded(*core);
    running_core = nullptr;
    if (signal > 0) report_crash(*core, signal);
    core->machine->scheduler.leave(*core);
  }
}

}  // namespace comm_ops::sim
