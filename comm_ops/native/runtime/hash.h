// A quick 64-bit hash, against mistakes rather than adversaries.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace comm_ops {

inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15 + 1;
  return hash ^ hash >> 29;
}

inline uint64_t mix_bytes(uint64_t hash, const void* data, size_t bytes) {
  const auto* next = static_cast<const unsigned char*>(data);
  uint64_t tail = bytes;
  for (uint64_t word; bytes >= sizeof word; bytes -= sizeof word, next += sizeof word) {
    std::memcpy(&word, next, sizeof word);
    hash = mix(hash, word);
  }
  while (bytes-- > 0) tail = tail << 8 | *next++;
  return mix(hash, tail);
}

}  // namespace comm_ops
