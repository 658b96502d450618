#include "kernel.h"

#include <cstdlib>
#include <vector>

namespace comm_ops::cpu {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kMostBytesKept = kChecksAddresses ? 0 : 64 << 20;
constexpr size_t kMostBlocksKept = 16;

struct SpareBlocks {
  struct Block {
    uint64_t capacity;
    char* data;
  };

  ~SpareBlocks() {
    for (const Block& block : blocks) free(block.data);
  }

  std::vector<Block> blocks;  // the one longest unused comes first
  uint64_t bytes = 0;
};

thread_local SpareBlocks spare;

}  // namespace

bool exceeds_cache(uint64_t bytes_per_rank, uint32_t ranks) {
  return kChecksAddresses || !cache_holds(bytes_per_rank, ranks);
}

Scratch::Scratch(uint64_t bytes) {
  if (bytes == 0) return;
  auto& blocks = spare.blocks;
  auto best = blocks.end();
  for (auto block = blocks.begin(); block != blocks.end(); ++block) {
    if (block->capacity < bytes) continue;
    if (best == blocks.end() || block->capacity < best->capacity) best = block;
  }
  if (best != blocks.end()) {
    data_ = best->data;
    capacity_ = best->capacity;
    spare.bytes -= capacity_;
    blocks.erase(best);
    return;
  }
  blocks.reserve(kMostBlocksKept + 1);  // so that the destructor cannot throw
  capacity_ = kChecksAddresses ? bytes : (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  void* block = nullptr;
  if (posix_memalign(&block, kCacheLine, capacity_) != 0) throw std::bad_alloc();
  data_ = static_cast<char*>(block);
}

Scratch::~Scratch() {
  if (!data_) return;
  auto& blocks = spare.blocks;
  blocks.push_back({capacity_, data_});
  spare.bytes += capacity_;
  while (spare.bytes > kMostBytesKept || blocks.size() > kMostBlocksKept) {
    spare.bytes -= blocks.front().capacity;
    free(blocks.front().data);
    blocks.erase(blocks.begin());
  }
}

}  // namespace comm_ops::cpu
