// ACL's events: points in a stream that can be timed and waited for.
#include "comm_ops/device_watch.h"
#include "handles.h"
#include "interrupts.h"
#include "stream.h"
#include "system.h"

using namespace comm_ops;

namespace {

// One recording of an event. Recording it again does not affect those who wait for this one.
class Mark {
 public:
  void reach() {
    const std::lock_guard lock(mutex_);
    seconds_ = monotonic_seconds();
    reached_.notify_all();
  }

  // Bounded by the deadlines of the work before it.
  void wait() {
    std::unique_lock lock(mutex_);
    while (!reached_.wait_for(lock, std::chrono::milliseconds(kInterruptMilliseconds),
                              [&] { return seconds_ > 0; })) {
      lock.unlock();
      fail_if_interrupted("it waited for an event");
      lock.lock();
    }
  }

  // 0 until it is reached.
  double seconds() {
    const std::lock_guard lock(mutex_);
    return seconds_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable reached_;
  double seconds_ = 0;
};

struct Event {
  std::mutex mutex;
  std::shared_ptr<Mark> latest;
};

Handles<Event>& events = Handles<Event>::make("event", ACL_ERROR_RT_INVALID_HANDLE);

std::shared_ptr<Mark> latest_mark(aclrtEvent handle) {
  const auto event = events.get(handle);
  const std::lock_guard lock(event->mutex);
  return event->latest;
}

double reached_at(aclrtEvent handle, const char* argument) {
  const auto mark = latest_mark(handle);
  if (!mark || mark->seconds() == 0) {
    fail(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "%s has not been recorded and reached", argument);
  }
  return mark->seconds();
}

}  // namespace

aclError aclrtCreateEvent(aclrtEvent* event) {
  return entry_point(__func__, [&] {
    require(event, "event");
    *event = events.add(std::make_shared<Event>());
  });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) {
  return entry_point(__func__, [&] {
    require(event, "event");
    if ((flag & ~(ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE)) != 0)
      fail(ACL_ERROR_FEATURE_UNSUPPORTED, "events with the flags %#x are not supported", flag);
    *event = events.add(std::make_shared<Event>());
  });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return aclrtCreateEventWithFlag(event, flag);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return entry_point(__func__, [&] {
    require(status, "status");
    const auto mark = latest_mark(event);
    const bool is_reached = !mark || mark->seconds() > 0;
    *status = is_reached ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    if (is_reached && memory_watcher()) memory_watcher()->synchronized();
  });
}

// Each recording is a mark of its own, so there is nothing to clear for the next one.
aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return entry_point(__func__, [&] {
    events.get(event);
    find_stream(stream);
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return entry_point(__func__, [&] { events.remove(event); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return entry_point(__func__, [&] {
    const auto recorded = events.get(event);
    const auto mark = std::make_shared<Mark>();
    find_stream(stream)->submit([mark] { mark->reach(); }, {}, /*despite_failure=*/true);
    const std::lock_guard lock(recorded->mutex);
    recorded->latest = mark;
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return entry_point(__func__, [&] {
    if (const auto mark = latest_mark(event)) mark->wait();
    if (memory_watcher()) memory_watcher()->synchronized();
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return entry_point(__func__, [&] {
    const auto waiting = find_stream(stream);
    if (const auto mark = latest_mark(event)) waiting->submit([mark] { mark->wait(); });
  });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  return entry_point(__func__, [&] {
    require(ms, "ms");
    *ms = static_cast<float>(
        (reached_at(endEvent, "endEvent") - reached_at(startEvent, "startEvent")) * 1e3);
  });
}
