// A queue of device work: run at once by the submitter, or in order by a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "acl/acl.h"
#include "context.h"
#include "settings.h"

namespace comm_ops {

class Stream {
 public:
  Stream(int32_t device, bool asynchronous);
  // Lets queued work end.
  ~Stream();

  int32_t device() const { return device_; }
  bool asynchronous() const { return asynchronous_; }

  // Work that is queued after a failure is dropped, unless `despite_failure`.
  template <class Work>
  void submit(Work&& work, bool despite_failure = false) {
    if (asynchronous_) {
      push({std::forward<Work>(work), thread_context().caller, despite_failure});
    } else {
      const Running running(device_);
      work();
    }
  }

  // Throws the first failure since the last time. A negative timeout is none.
  void synchronize(int32_t timeout_milliseconds = -1);

 private:
  struct Task {
    std::function<void()> work;
    uint64_t caller;
    bool despite_failure;
  };

  // Marks the thread as doing this stream's work.
  class Running {
   public:
    explicit Running(int32_t device) : context_(thread_context()), before_(context_) {
      context_.device = device;
      context_.in_stream_work = true;
    }
    ~Running() {
      context_ = before_;
      count_progress();
    }

   private:
    ThreadContext& context_;
    const ThreadContext before_;
  };

  void push(Task task);
  void serve();

  const int32_t device_;
  const bool asynchronous_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread thread_;
};

// NULL is the current device's default stream.
std::shared_ptr<Stream> find_stream(aclrtStream handle);
void drop_default_stream(int32_t device);

}  // namespace comm_ops
