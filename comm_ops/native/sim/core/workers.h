// The pooled threads that cores run on. Only the holder of a launch's baton ever runs.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace comm_ops::sim {

struct Core;

class Baton {
 public:
  Baton() { sem_init(&semaphore_, 0, 0); }
  ~Baton() { sem_destroy(&semaphore_); }
  Baton(const Baton&) = delete;

  void give() { sem_post(&semaphore_); }
  void take();
  bool take_within(int milliseconds);

 private:
  sem_t semaphore_;
};

class Worker {
 public:
  // A stack is also aligned to this, so that two addresses alone tell whether they share one.
  static constexpr size_t kStackBytes = 1 << 20;

  static std::vector<Worker*> hire(size_t count);
  static void release(const std::vector<Worker*>& workers);

  // Breaks into a core that makes no Ascend C call.
  void interrupt();

  Baton baton;
  Core* core = nullptr;
  uint8_t* const memory;  // for LocalMemories
  int32_t thread_id = 0;

 private:
  Worker();
  [[noreturn]] void serve();

  pthread_t thread_;
  Baton started_;
};

}  // namespace comm_ops::sim
