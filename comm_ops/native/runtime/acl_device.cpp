// ACL's start and end, devices and contexts.
#include <atomic>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "context.h"
#include "handles.h"
#include "stream.h"

namespace comm_ops {
namespace {

struct Context {
  int32_t device;
};

Handles<Context>& contexts = Handles<Context>::make("context", ACL_ERROR_RT_CONTEXT_NULL);

std::atomic<bool> initialised{false};
std::atomic<uint64_t> caller_count{0};

std::mutex device_mutex;
uint32_t device_users[kDeviceCount];
void* default_contexts[kDeviceCount];
std::atomic<uint64_t> devices_in_use{0};

void* open_device(int32_t device) {
  check_device_id(device);
  const std::lock_guard lock(device_mutex);
  if (device_users[device]++ == 0) {
    default_contexts[device] = contexts.add(std::make_shared<Context>(Context{device}));
    devices_in_use |= only(device);
  }
  return default_contexts[device];
}

void close_device(int32_t device) {
  check_device_id(device);
  {
    const std::lock_guard lock(device_mutex);
    if (device_users[device] == 0 || --device_users[device] > 0) return;
    contexts.remove(default_contexts[device]);
    devices_in_use &= ~only(device);
  }
  if (thread_context().device == device) thread_context().device = -1;
  drop_default_stream(device);
}

void bind_thread(void* context) {
  thread_context().device = contexts.get(context)->device;
  thread_context().acl_context = context;
}

}  // namespace

ThreadContext& thread_context() {
  thread_local ThreadContext context;
  if (context.caller == 0) context.caller = ++caller_count;
  return context;
}

// A process with one device leaves no doubt, so its other threads need not name it.
int32_t current_device() {
  if (const int32_t device = thread_context().device; device >= 0) return device;
  const uint64_t in_use = devices_in_use.load(std::memory_order_relaxed);
  return __builtin_popcountll(in_use) == 1 ? static_cast<int32_t>(lowest(in_use)) : -1;
}

int32_t require_device() {
  const int32_t device = current_device();
  if (device < 0)
    fail(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no device; call aclrtSetDevice first");
  return device;
}

void check_device_id(int32_t device) {
  if (device < 0 || device >= kDeviceCount) {
    fail(ACL_ERROR_RT_INVALID_DEVICEID, "there is no device %d; the ids are 0 to %d", device,
         kDeviceCount - 1);
  }
}

}  // namespace comm_ops

using namespace comm_ops;

aclError aclInit(const char*) {
  return entry_point(__func__, [] {
    if (initialised.exchange(true)) fail(ACL_ERROR_REPEAT_INITIALIZE, "ACL is already initialised");
  });
}

aclError aclFinalize() {
  return entry_point(__func__, [] {
    if (!initialised.exchange(false)) fail(ACL_ERROR_REPEAT_FINALIZE, "ACL is not initialised");
  });
}

// Operators are ordinary libraries here, so aclnn has nothing to load or unload.
aclnnStatus aclnnInit(const char*) { return ACLNN_SUCCESS; }
aclnnStatus aclnnFinalize() { return ACLNN_SUCCESS; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  return entry_point(__func__, [&] {
    require(count, "count");
    *count = kDeviceCount;
  });
}

aclError aclrtSetDevice(int32_t deviceId) {
  return entry_point(__func__, [&] { bind_thread(open_device(deviceId)); });
}

aclError aclrtGetDevice(int32_t* deviceId) {
  return entry_point(__func__, [&] {
    require(deviceId, "deviceId");
    *deviceId = require_device();
  });
}

aclError aclrtResetDevice(int32_t deviceId) {
  return entry_point(__func__, [&] { close_device(deviceId); });
}

aclError aclrtGetRunMode(aclrtRunMode* runMode) {
  return entry_point(__func__, [&] {
    require(runMode, "runMode");
    *runMode = ACL_HOST;
  });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return entry_point(__func__, [&] {
    require(context, "context");
    open_device(deviceId);
    *context = contexts.add(std::make_shared<Context>(Context{deviceId}));
    bind_thread(*context);
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return entry_point(__func__, [&] {
    const int32_t device = contexts.get(context)->device;
    {
      const std::lock_guard lock(device_mutex);
      if (context == default_contexts[device]) {
        fail(ACL_ERROR_RT_PARAM_INVALID, "a device's default context goes with aclrtResetDevice");
      }
      if (thread_context().acl_context == context) thread_context().acl_context = nullptr;
    }
    contexts.remove(context);
    close_device(device);
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return entry_point(__func__, [&] { bind_thread(context); });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return entry_point(__func__, [&] {
    require(context, "context");
    const int32_t device = require_device();
    const ThreadContext& thread = thread_context();
    const std::lock_guard lock(device_mutex);
    *context = thread.device == device && thread.acl_context ? thread.acl_context
                                                             : default_contexts[device];
  });
}
