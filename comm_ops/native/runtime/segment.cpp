#include "segment.h"

#include <unistd.h>

namespace comm_ops {
namespace {

constexpr uint64_t kControlBytes = round_up(sizeof(ControlBlock), kHugePageBytes);

uint64_t window_pitch(uint64_t window_bytes) { return round_up(window_bytes, kHugePageBytes); }

uint64_t segment_bytes(uint32_t rank_count, uint64_t window_bytes) {
  return kControlBytes + 2 * rank_count * window_pitch(window_bytes);
}

}  // namespace

std::shared_ptr<Segment> Segment::create(uint32_t rank_count, uint64_t window_bytes) {
  Descriptor file =
      make_memory_file("comm-ops communicator", segment_bytes(rank_count, window_bytes));
  if (pwrite(file.number(), &window_bytes, sizeof window_bytes,
             offsetof(ControlBlock, window_bytes)) < 0) {
    fail_system_call("write to shared memory");
  }
  return std::make_shared<Segment>(std::move(file), rank_count);
}

Segment::Segment(Descriptor file, uint32_t rank_count) : file_(std::move(file)) {
  uint64_t window_bytes = 0;
  if (pread(file_.number(), &window_bytes, sizeof window_bytes,
            offsetof(ControlBlock, window_bytes)) < 0) {
    fail_system_call("read shared memory");
  }
  window_pitch_ = window_pitch(window_bytes);
  mapping_ =
      Mapping(file_, 0, segment_bytes(rank_count, window_bytes), Mapping::Access::kReadWrite);
}

uint64_t Segment::window_offset(uint32_t rank, uint64_t step) const {
  return kControlBytes + (2 * rank + step % 2) * window_pitch_;
}

}  // namespace comm_ops
