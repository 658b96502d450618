#include "staging.h"

#include "heap.h"

namespace comm_ops {
namespace {

constexpr uint64_t kAlignment = 64;

}  // namespace

void ReleaseDeviceMemory::operator()(char* block) const {
  // A forked child has its parent's blocks, but not its heap.
  if (Heap* const heap = Heap::existing(); heap != nullptr && heap->contains(block))
    heap->release(block);
}

char* Staging::take(char* window, uint64_t window_bytes, uint64_t bytes) {
  const uint64_t start = round_up(used_, kAlignment);
  if (bytes == 0) return window;
  if (start > window_bytes || bytes > window_bytes - start) return take_outside_window(bytes);
  used_ = start + bytes;
  return window + start;
}

char* Staging::take_outside_window(uint64_t bytes) {
  DeviceBlock block(static_cast<char*>(Heap::instance().allocate(bytes, /*huge_pages=*/true)));
  return next_.emplace_back(std::move(block)).get();
}

}  // namespace comm_ops
