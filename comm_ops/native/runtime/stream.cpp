#include "stream.h"

#include <pthread.h>

#include <utility>

#include "comm_ops/executor.h"
#include "groups.h"
#include "handles.h"

namespace comm_ops {
namespace {

Handles<Stream>& streams = Handles<Stream>::make("stream", ACL_ERROR_RT_INVALID_HANDLE);

std::mutex default_mutex;
aclrtStream default_streams[kDeviceCount];

aclrtStream make_stream(int32_t device) {
  return streams.add(std::make_shared<Stream>(device, simulating()));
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
}

void Stream::push(Task task) {
  {
    const std::lock_guard lock(mutex_);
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
    const bool dropped = failure_ && !task.despite_failure;
    lock.unlock();

    std::exception_ptr failure;
    try {
      const Running running(device_);
      thread_context().caller = task.caller;
      if (!dropped) task.work();
    } catch (...) {
      failure = std::current_exception();
    }
    // What the work holds must be gone before a synchronisation returns.
    task.work = nullptr;

    lock.lock();
    if (!failure_) failure_ = std::move(failure);
    ++finished_;
    changed_.notify_all();
  }
}

void Stream::synchronize(int32_t timeout_milliseconds) {
  if (!asynchronous_) return;
  std::unique_lock lock(mutex_);
  const auto done = [this, target = submitted_] { return finished_ >= target; };
  if (timeout_milliseconds < 0 || debugging()) {
    changed_.wait(lock, done);
  } else if (!changed_.wait_for(lock, std::chrono::milliseconds(timeout_milliseconds), done)) {
    lock.unlock();
    fail(ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "the stream is still busy after %d ms%s",
         timeout_milliseconds, describe_waits(device_).c_str());
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

std::shared_ptr<Stream> find_stream(aclrtStream handle) {
  if (handle == nullptr) {
    const int32_t device = require_device();
    const std::lock_guard lock(default_mutex);
    if (default_streams[device] == nullptr) default_streams[device] = make_stream(device);
    handle = default_streams[device];
  }
  return streams.get(handle);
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
