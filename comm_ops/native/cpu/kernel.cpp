#include "kernel.h"

#include <atomic>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "comm_ops/pass_settings.h"

namespace comm_ops::cpu {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kMostBytesKept = kChecksAddresses ? 0 : 64 << 20;
constexpr size_t kMostBlocksKept = 16;

struct Cache {
  uint64_t bytes;
  uint64_t cores;  // that share it
};

constexpr Cache kAssumedCache = {32 << 20, 8};

std::string first_line(const std::string& path) {
  char line[4096] = "";
  if (FILE* file = fopen(path.c_str(), "re")) {
    if (!fgets(line, sizeof line, file)) line[0] = 0;
    fclose(file);
  }
  return line;
}

// From sysfs: sysconf gives 0 on aarch64, and the sum over all dies on AMD.
Cache last_level_cache() {
  Cache last = kAssumedCache;
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    const uint64_t kibibytes = strtoull(first_line(folder + "/size").c_str(), nullptr, 10);
    if (kibibytes == 0) return last;
    last = {kibibytes << 10, 0};
    for (const char digit : first_line(folder + "/shared_cpu_map")) {
      if (isxdigit(digit))
        last.cores += __builtin_popcount(std::stoi(std::string(1, digit), nullptr, 16));
    }
  }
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

const InstructionSet& instruction_set_in_use() {
  static std::atomic<const InstructionSet*> last{nullptr};
  const char* const name = commOpsInstructionSet();
  if (!name) throw Error(ACLNN_ERR_PARAM_INVALID, aclGetRecentErrMsg());
  const InstructionSet* set = last.load(std::memory_order_relaxed);
  if (!set || strcmp(set->name, name) != 0) last = set = find_instruction_set(name);
  return *set;
}

bool exceeds_cache(uint64_t bytes_per_rank, uint32_t ranks) {
  if (kChecksAddresses) return true;
  static const Cache cache = last_level_cache();
  // Half, since other data lives there too and no cache fills evenly.
  return bytes_per_rank * std::min<uint64_t>(ranks, std::max<uint64_t>(cache.cores, 1)) >
         cache.bytes / 2;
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
