#include "kernel.h"

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace comm_ops::cpu {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kMostBytesKept = 64 << 20;
constexpr size_t kMostBlocksKept = 16;
constexpr uint64_t kAssumedCacheBytes = 32 << 20;

// From sysfs: sysconf gives 0 on aarch64, and the sum over all dies on AMD.
uint64_t last_level_cache_bytes() {
  uint64_t largest = 0;
  for (int index = 0; index < 8; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    FILE* file = fopen((folder + "/size").c_str(), "re");
    if (!file) break;
    unsigned long kibibytes = 0;
    if (fscanf(file, "%luK", &kibibytes) == 1)
      largest = std::max<uint64_t>(largest, kibibytes << 10);
    fclose(file);
  }
  return largest ? largest : kAssumedCacheBytes;
}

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
  static const uint64_t cache_bytes = last_level_cache_bytes();
  return bytes_per_rank * ranks > cache_bytes;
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
  capacity_ = (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  data_ = static_cast<char*>(aligned_alloc(kCacheLine, capacity_));
  if (!data_) throw std::bad_alloc();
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
