#include "heap_snapshot.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace comm_ops {
namespace {

// Keeps a fork under about 0.1 s, however much device memory is in use.
constexpr uint64_t kMostBytesCopied = 64 * kMebibyte;

}  // namespace

// Reading a hole would give it memory.
std::vector<HeapSnapshot::Block> HeapSnapshot::touched(const Descriptor& file,
                                                       const std::map<uint64_t, uint64_t>& blocks) {
  std::vector<Block> found;
  uint64_t data = 0, hole = 0;  // the latest run of pages in use; a failed seek is beyond all
  for (const auto& [offset, bytes] : blocks) {
    Block& block = found.emplace_back();
    const uint64_t end = offset + bytes;
    for (uint64_t next = offset; next < end; next = hole) {
      if (next >= hole) {
        data = lseek(file.number(), static_cast<off_t>(next), SEEK_DATA);
        hole = lseek(file.number(), static_cast<off_t>(data), SEEK_HOLE);
      }
      next = std::max(next, data);
      if (next >= end) break;
      block.extents.push_back({next, std::min(hole, end) - next});
      block.bytes += block.extents.back().bytes;
    }
  }
  return found;
}

HeapSnapshot::HeapSnapshot(const Descriptor& file, char* start,
                           const std::map<uint64_t, uint64_t>& blocks)
    : start_(start), end_(blocks.empty() ? 0 : blocks.rbegin()->first + blocks.rbegin()->second) {
  std::vector<Block> smallest_first = touched(file, blocks);
  std::stable_sort(smallest_first.begin(), smallest_first.end(),
                   [](const Block& left, const Block& right) { return left.bytes < right.bytes; });
  uint64_t total = 0;
  for (const Block& block : smallest_first) {
    if (total + block.bytes > kMostBytesCopied) break;
    total += block.bytes;
    copied_.insert(copied_.end(), block.extents.begin(), block.extents.end());
  }
  contents_.reset(new (std::nothrow) char[total]);
  if (!contents_) copied_.clear();
  char* next = contents_.get();
  for (const Extent& extent : copied_)
    next = std::copy_n(start_ + extent.offset, extent.bytes, next);
}

void HeapSnapshot::replace_shared_mapping(const Descriptor& file, uint64_t mapped_bytes) const {
  constexpr int kOwn = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
  // First out of reach, so that if the second step fails the child crashes instead of the parent
  // getting wrong data.
  mmap(start_, mapped_bytes, PROT_NONE, kOwn | MAP_ANONYMOUS, -1, 0);
  if (end_ == 0 || mmap(start_, end_, PROT_READ | PROT_WRITE, kOwn, file.number(), 0) == MAP_FAILED)
    return;
  madvise(start_, end_, MADV_DONTDUMP);
  const char* next = contents_.get();
  for (const Extent& extent : copied_) {
    std::memcpy(start_ + extent.offset, next, extent.bytes);
    next += extent.bytes;
  }
}

}  // namespace comm_ops
