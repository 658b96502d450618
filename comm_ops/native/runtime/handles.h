// The objects behind C handles. A stale or foreign handle is an error, not a crash.
#pragma once

#include <pthread.h>

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "text.h"

namespace comm_ops {

template <class Object>
class Handles {
 public:
  // One for each type. Tables are never destroyed: other threads may still use them while the
  // process exits.
  static Handles& make(const char* kind, int32_t error_code) {
    static Handles* const table = new Handles(kind, error_code);
    // A forked child must not inherit the lock from a thread that it does not have.
    const auto unlock = [] { table->mutex_.unlock(); };
    pthread_atfork([] { table->mutex_.lock(); }, unlock, unlock);
    return *table;
  }

  void* add(std::shared_ptr<Object> object) {
    const std::lock_guard lock(mutex_);
    // A number, since an address could come back and make a stale handle valid again.
    void* const handle = reinterpret_cast<void*>(next_ += 16);
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  std::shared_ptr<Object> get(const void* handle) {
    const std::lock_guard lock(mutex_);
    return locate(handle)->second;
  }

  std::shared_ptr<Object> remove(const void* handle) {
    const std::lock_guard lock(mutex_);
    return std::move(objects_.extract(locate(handle)).mapped());
  }

  // Oldest first.
  template <class Test>
  std::vector<std::shared_ptr<Object>> select(Test&& test) {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Object>> objects;
    for (const auto& entry : objects_) {
      if (test(*entry.second)) objects.push_back(entry.second);
    }
    return objects;
  }

  std::vector<std::shared_ptr<Object>> all() {
    return select([](const Object&) { return true; });
  }

 private:
  Handles(const char* kind, int32_t error_code)
      : kind_(kind), error_code_(error_code), next_(reinterpret_cast<uintptr_t>(this) << 12) {}

  auto locate(const void* handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) {
      fail(error_code_, "the %s %s", kind_,
           handle ? "does not exist, or no longer does" : "is NULL");
    }
    return found;
  }

  const char* kind_;
  int32_t error_code_;
  uintptr_t next_;
  std::mutex mutex_;
  std::map<const void*, std::shared_ptr<Object>> objects_;
};

}  // namespace comm_ops
