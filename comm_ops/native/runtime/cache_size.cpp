#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>

#include "comm_ops/large_pass.h"

namespace comm_ops {
namespace {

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

}  // namespace

bool cache_holds(uint64_t bytes_per_rank, uint32_t ranks) {
  static const Cache cache = last_level_cache();
  // Half, since other data lives there too and no cache fills evenly.
  return bytes_per_rank * std::min<uint64_t>(ranks, std::max<uint64_t>(cache.cores, 1)) <=
         cache.bytes / 2;
}

}  // namespace comm_ops
