// ACL's allocation, copy and fill.
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "acl/acl.h"
#include "comm_ops/device_watch.h"
#include "comm_ops/executor.h"
#include "context.h"
#include "heap.h"
#include "settings.h"
#include "stream.h"
#include "symmetric.h"
#include "text.h"

using namespace comm_ops;

namespace {

// NaN in every floating-point type.
constexpr int kPoison = 0xff;

// What aclrtMallocHost has given. It is never destroyed, since a static object may free its block.
struct HostBlocks {
  std::mutex mutex;
  std::unordered_set<void*> starts;
}& host_blocks = *new HostBlocks;

void check_range(const void* address, size_t bytes, const char* argument) {
  if (bytes == 0) return;
  require(address, argument);
  check_device_range(address, bytes, argument, ACL_ERROR_RT_PARAM_INVALID);
}

void check_destination(const void* address, size_t room, size_t count, const char* argument) {
  if (count > room)
    fail(ACL_ERROR_RT_PARAM_INVALID, "count is %zu, but %s has room for %zu", count, argument,
         room);
  check_range(address, count, argument);
}

void tell_watcher(const char* function, void* target, const void* source, size_t bytes) {
  if (MemoryWatcher* const watcher = memory_watcher(); watcher && bytes > 0) {
    watcher->transferring({function, target, source, bytes, thread_context().in_stream_work});
  }
}

auto checked_copy(void* destination, size_t room, const void* source, size_t count,
                  aclrtMemcpyKind kind) {
  if (kind > ACL_MEMCPY_DEFAULT)
    fail(ACL_ERROR_INVALID_PARAM, "%d is no supported aclrtMemcpyKind", kind);
  check_destination(destination, room, count, "dst");
  check_range(source, count, "src");
  return [=] {
    tell_watcher("aclrtMemcpy", destination, source, count);
    copy_bytes(destination, source, count);
  };
}

auto checked_fill(void* destination, size_t room, int32_t value, size_t count) {
  check_destination(destination, room, count, "devPtr");
  return [=] {
    tell_watcher("aclrtMemset", destination, nullptr, count);
    fill_bytes(destination, value, count);
  };
}

auto checked_rows(void* destination, size_t destination_pitch, const void* source,
                  size_t source_pitch, size_t width, size_t height, aclrtMemcpyKind kind) {
  if (width > destination_pitch || width > source_pitch)
    fail(ACL_ERROR_INVALID_PARAM, "width is %zu, which is more than dpitch or spitch", width);
  std::vector<decltype(checked_copy(destination, width, source, width, kind))> rows;
  for (size_t row = 0; row < height; ++row) {
    rows.push_back(checked_copy(static_cast<char*>(destination) + row * destination_pitch, width,
                                static_cast<const char*>(source) + row * source_pitch, width,
                                kind));
  }
  return [rows = std::move(rows)] {
    for (const auto& copy : rows) copy();
  };
}

void check_request(void** result, const char* argument, size_t size) {
  require(result, argument);
  if (size == 0) fail(ACL_ERROR_INVALID_PARAM, "size is 0");
}

}  // namespace

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return entry_point(__func__, [&] {
    check_request(devPtr, "devPtr", size);
    require_device();
    *devPtr = Heap::instance().allocate(size, policy != ACL_MEM_MALLOC_NORMAL_ONLY);
    if (simulating()) std::memset(*devPtr, kPoison, size);
    if (memory_watcher()) memory_watcher()->allocated({static_cast<char*>(*devPtr), size});
  });
}

aclError aclrtFree(void* devPtr) {
  return entry_point(__func__, [&] {
    require(devPtr, "devPtr");
    if (Heap::is_inherited(devPtr)) return;
    if (MemoryWatcher* const watcher = memory_watcher()) {
      const auto block = find_allocation(devPtr);
      if (block && block->start == devPtr) watcher->freeing(*block);
    }
    const auto release = [devPtr] { Heap::instance().release(devPtr); };
    // A kernel that outlived Ctrl-C must not write into the block's next use.
    if (!Heap::instance().contains(devPtr) || !after_cancelled_work(release)) release();
  });
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return entry_point(__func__, [&] {
    check_request(hostPtr, "hostPtr", size);
    if (posix_memalign(hostPtr, 64, size) != 0) throw std::bad_alloc();
    std::lock_guard lock(host_blocks.mutex);
    host_blocks.starts.insert(*hostPtr);
  });
}

aclError aclrtFreeHost(void* hostPtr) {
  return entry_point(__func__, [&] {
    require(hostPtr, "hostPtr");
    std::lock_guard lock(host_blocks.mutex);
    if (host_blocks.starts.erase(hostPtr) == 0) {
      fail(ACL_ERROR_RT_PARAM_INVALID,
           "hostPtr %p is not from aclrtMallocHost, or has been freed already", hostPtr);
    }
    std::free(hostPtr);
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return entry_point(__func__, [&] {
    require(free, "free");
    require(total, "total");
    *total = Heap::instance().capacity();
    *free = *total - Heap::instance().used_bytes();
  });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return entry_point(__func__, [&] { checked_copy(dst, destMax, src, count, kind)(); });
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return entry_point(__func__,
                     [&] { enqueue(stream, checked_copy(dst, destMax, src, count, kind)); });
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  return entry_point(__func__, [&] { checked_fill(devPtr, maxCount, value, count)(); });
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
  return entry_point(__func__,
                     [&] { enqueue(stream, checked_fill(devPtr, maxCount, value, count)); });
}

aclError aclrtMemcpy2d(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
  return entry_point(__func__,
                     [&] { checked_rows(dst, dpitch, src, spitch, width, height, kind)(); });
}

aclError aclrtMemcpy2dAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream stream) {
  return entry_point(__func__, [&] {
    enqueue(stream, checked_rows(dst, dpitch, src, spitch, width, height, kind));
  });
}

aclError aclrtCmoAsync(void* src, size_t size, aclrtCmoType cmoType, aclrtStream stream) {
  return entry_point(__func__, [&] {
    if (cmoType != ACL_RT_CMO_TYPE_PREFETCH)
      fail(ACL_ERROR_FEATURE_UNSUPPORTED, "only ACL_RT_CMO_TYPE_PREFETCH is supported");
    check_range(src, size, "src");
    find_stream(stream);
  });
}
