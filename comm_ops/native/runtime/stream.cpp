#include "stream.h"

#include <pthread.h>

#include <utility>

#include "comm_ops/device_watch.h"
#include "comm_ops/executor.h"
#include "endpoint.h"
#include "groups.h"
#include "handles.h"
#include "interrupts.h"

namespace comm_ops {
namespace {

Handles<Stream>& streams = Handles<Stream>::make("stream", ACL_ERROR_RT_INVALID_HANDLE);

// After an interruption, how long the work gets to notice.
constexpr std::chrono::milliseconds kWindDown(500);

std::atomic<uint64_t> latest_ticket{0};
std::atomic<bool> ever_cancelled{false};

std::mutex default_mutex;
aclrtStream default_streams[kDeviceCount];

aclrtStream make_stream(int32_t device) {
  // A forked child cannot end a thread that it does not have.
  const auto destroy = [](Stream* stream) {
    if (!stream->inherited()) delete stream;
  };
  return streams.add(std::shared_ptr<Stream>(new Stream(device, simulating()), destroy));
}

std::shared_ptr<void> on_release(std::function<void()> action) {
  return {nullptr, [action = std::move(action)](void*) { guarded(action); }};
}

}  // namespace

Stream::Stream(int32_t device, bool asynchronous) : device_(device), asynchronous_(asynchronous) {
  if (asynchronous) thread_ = std::thread([this] { serve(); });
}

Stream::~Stream() {
  if (!asynchronous_) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
  if (memory_watcher()) memory_watcher()->synchronized();
}

void Stream::tell_peers(const Endpoints& groups, const std::string& failure) {
  Endpoint::explain_abandoned_calls(failure);
  if (!thread_context().disagreed) note_failure(groups, failure);
}

void Stream::hold_while_busy(const std::shared_ptr<void>& token) {
  if (!asynchronous_ || inherited()) return;
  std::unique_lock lock(mutex_);
  if (finished_ == submitted_) return;
  lock.unlock();
  push({[token] {}, {}, thread_context().caller, false});
}

bool Stream::winding_down() {
  if (inherited()) return false;
  const std::lock_guard lock(mutex_);
  return finished_ < wound_down_at_;
}

void Stream::push(Task task) {
  if (inherited())
    fail(ACL_ERROR_RT_INVALID_HANDLE, "a forked process cannot use its parent's stream");
  {
    const std::lock_guard lock(mutex_);
    task.ticket = take_ticket();
    tasks_.push_back(std::move(task));
    ++submitted_;
  }
  changed_.notify_all();
}

void Stream::serve() {
  pthread_setname_np(pthread_self(), formatted("stream dev%d", device_).c_str());
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    const bool dropped = (failure_ || task.ticket <= cancelled_through_) && !task.despite_failure;
    if (!dropped) running_groups_ = task.groups;
    lock.unlock();

    std::exception_ptr failure;
    try {
      const Running running(device_);
      ThreadContext& context = thread_context();
      context.caller = task.caller;
      context.ticket = task.ticket;
      context.cancelled_through = &cancelled_through_;
      if (dropped) {
        note_failure(task.groups, "its stream dropped the call, after a failure or interruption");
      } else {
        run(task.work, task.groups);
      }
    } catch (...) {
      failure = std::current_exception();
    }
    // What the work holds must be gone before a synchronisation returns.
    task.work = nullptr;
    task.groups.clear();

    lock.lock();
    running_groups_.clear();
    // The synchronisation that cancelled it has its own error.
    if (!failure_ && task.ticket > cancelled_through_) failure_ = std::move(failure);
    ++finished_;
    changed_.notify_all();
  }
}

void Stream::synchronize(int32_t timeout_milliseconds) {
  using Clock = std::chrono::steady_clock;
  using std::chrono::milliseconds;
  // What the parent had queued is not this process's to wait for.
  if (!asynchronous_ || inherited()) return;
  const Clock::time_point deadline = timeout_milliseconds < 0 || debugging()
                                         ? Clock::time_point::max()
                                         : Clock::now() + milliseconds(timeout_milliseconds);
  std::unique_lock lock(mutex_);
  const auto done = [this, target = submitted_] { return finished_ >= target; };
  while (!changed_.wait_until(
      lock, std::min(deadline, Clock::now() + milliseconds(kInterruptMilliseconds)), done)) {
    lock.unlock();
    if (Clock::now() >= deadline) {
      fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "the stream is still busy after %d ms%s",
           timeout_milliseconds, describe_waits(device_).c_str());
    }
    const bool interrupted = wait_is_interrupted();
    lock.lock();
    if (interrupted) cancel(lock);
  }
  if (memory_watcher()) memory_watcher()->synchronized();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Stream::cancel(std::unique_lock<std::mutex>& lock) {
  ever_cancelled = true;
  wound_down_at_ = submitted_;
  failure_ = nullptr;
  const Endpoints groups = running_groups_;
  cancelled_through_ = take_ticket();
  lock.unlock();
  for (const auto& group : groups) group->interrupt();
  lock.lock();
  const bool ended =
      changed_.wait_for(lock, kWindDown, [&] { return finished_ >= wound_down_at_; });
  lock.unlock();
  for (const auto& group : groups) group->transport().throw_if_broken();
  fail(ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
       "this rank was interrupted while it waited for a stream, whose work is cancelled%s",
       ended ? "" : "; a kernel is still running");
}

std::shared_ptr<Stream> find_stream(aclrtStream handle) {
  if (handle == nullptr) {
    const int32_t device = require_device();
    const std::lock_guard lock(default_mutex);
    aclrtStream& made = default_streams[device];
    if (made == nullptr || (fork_depth != 0 && streams.get(made)->inherited()))
      made = make_stream(device);
    handle = made;
  }
  return streams.get(handle);
}

uint64_t take_ticket() { return ++latest_ticket; }

void after_queued_work(int32_t device, std::function<void()> action) {
  const std::shared_ptr<void> token = on_release(std::move(action));
  for (const auto& stream : streams.all()) {
    if (stream->device() == device) stream->hold_while_busy(token);
  }
}

bool after_cancelled_work(const std::function<void()>& action) {
  if (!ever_cancelled) return false;
  std::shared_ptr<void> token;
  for (const auto& stream : streams.all()) {
    if (!stream->winding_down()) continue;
    if (token.use_count() == 0) token = on_release(action);
    stream->hold_while_busy(token);
  }
  return token.use_count() > 0;
}

void drop_default_stream(int32_t device) {
  std::unique_lock lock(default_mutex);
  const aclrtStream handle = std::exchange(default_streams[device], nullptr);
  lock.unlock();
  if (handle != nullptr) streams.remove(handle);
}

void enqueue(aclrtStream stream, std::function<void()> work) {
  find_stream(stream)->submit(std::move(work));
}

}  // namespace comm_ops

using namespace comm_ops;

aclError aclrtCreateStream(aclrtStream* stream) {
  return entry_point(__func__, [&] {
    require(stream, "stream");
    *stream = make_stream(require_device());
  });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t flag) {
  return entry_point(__func__, [&] {
    require(stream, "stream");
    if ((flag & ~(ACL_STREAM_FAST_LAUNCH | ACL_STREAM_FAST_SYNC)) != 0)
      fail(ACL_ERROR_FEATURE_UNSUPPORTED, "streams with the flags %#x are not supported", flag);
    *stream = make_stream(require_device());
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return entry_point(__func__, [&] { streams.remove(stream); });
}

// A kernel's own message is passed on as it is, without this function's name.
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  return guarded([&] {
    if (timeout < -1)
      fail(ACL_ERROR_RT_PARAM_INVALID, "the timeout is %d ms, but must be -1 or more", timeout);
    find_stream(stream)->synchronize(timeout);
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return aclrtSynchronizeStreamWithTimeout(stream, -1);
}

aclError aclrtSynchronizeDevice() {
  int32_t device = -1;
  aclError result = entry_point(__func__, [&] { device = require_device(); });
  for (const auto& stream : streams.all()) {
    if (stream->device() != device) continue;
    const aclError code = guarded([&] { stream->synchronize(); });
    if (result == ACL_SUCCESS) result = code;
  }
  return result;
}
