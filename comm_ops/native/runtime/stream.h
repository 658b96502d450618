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
#include "forks.h"
#include "refusals.h"
#include "settings.h"

namespace comm_ops {

class Stream {
 public:
  Stream(int32_t device, bool asynchronous);
  // Lets queued work end.
  ~Stream();

  int32_t device() const { return device_; }
  bool asynchronous() const { return asynchronous_; }

  bool inherited() const { return origin_.inherited(); }

  // Work that is queued after a failure is dropped, unless `despite_failure`. If it fails or is
  // dropped, the peers in `groups` are told.
  template <class Work>
  void submit(Work&& work, const Endpoints& groups = {}, bool despite_failure = false) {
    if (asynchronous_) {
      push({std::forward<Work>(work), groups, thread_context().caller, despite_failure});
    } else {
      const Running running(device_);
      run(work, groups);
    }
  }
  // Keeps `token` until the work that is queued now has ended.
  void hold_while_busy(const std::shared_ptr<void>& token);
  // Whether work still runs that a synchronisation has stopped waiting for.
  bool winding_down();

  // Throws the first failure since the last time. A negative timeout is none. An interruption
  // cancels all that is queued.
  void synchronize(int32_t timeout_milliseconds = -1);

 private:
  struct Task {
    std::function<void()> work;
    Endpoints groups;
    uint64_t caller;
    bool despite_failure;
    uint64_t ticket = 0;
  };

  // Marks the thread as doing this stream's work.
  class Running {
   public:
    explicit Running(int32_t device) : context_(thread_context()), before_(context_) {
      context_.device = device;
      context_.in_stream_work = true;
    }
    ~Running() {
      // The kernel has caught the exception itself.
      if (context_.abandoned_call) tell_peers({}, "its kernel failed");
      context_ = before_;
      count_progress();
    }

   private:
    ThreadContext& context_;
    const ThreadContext before_;
  };

  template <class Work>
  static void run(Work& work, const Endpoints& groups) {
    try {
      work();
    } catch (const std::exception& error) {
      tell_peers(groups, error.what());
      throw;
    } catch (...) {
      tell_peers(groups, kForeignException);
      throw Error(ACLNN_ERR_INNER, kForeignException);
    }
  }
  static constexpr const char* kForeignException = "a kernel threw what is no std::exception";
  static void tell_peers(const Endpoints& groups, const std::string& failure);

  [[noreturn]] void cancel(std::unique_lock<std::mutex>& lock);
  void push(Task task);
  void serve();

  const int32_t device_;
  const bool asynchronous_;
  const Origin origin_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  Endpoints running_groups_;
  std::atomic<uint64_t> cancelled_through_{0};  // a ticket
  uint64_t wound_down_at_ = 0;                  // a value of finished_
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread thread_;
};

// NULL is the current device's default stream.
std::shared_ptr<Stream> find_stream(aclrtStream handle);
void drop_default_stream(int32_t device);

uint64_t take_ticket();
// Runs `action` once the work that is now queued on the device has ended, maybe on another thread.
void after_queued_work(int32_t device, std::function<void()> action);
// The same for work that was cancelled but still runs. False, with nothing done, if there is none.
bool after_cancelled_work(const std::function<void()>& action);

}  // namespace comm_ops
