#include "parcels.h"

#include <algorithm>
#include <cstring>

#include "system.h"

namespace comm_ops {
namespace {

uint64_t list_bytes(uint32_t count) { return count > 1 ? count * sizeof(uint64_t) : 0; }

}  // namespace

uint64_t parcel_bytes(const Piece* pieces, uint32_t count) {
  uint64_t bytes = 0;
  for (uint32_t index = 0; index < count; ++index)
    bytes = round_up(bytes, kParcelAlignment) + pieces[index].bytes;
  return bytes == 0 ? 0 : list_bytes(count) + bytes;
}

void pack_parcel(const Piece* pieces, uint32_t count, uint64_t offset, uint64_t bytes,
                 char* destination) {
  uint64_t position = 0;
  const auto append = [&](const void* data, uint64_t length) {
    const uint64_t first = std::max(position, offset);
    const uint64_t end = std::min(position + length, offset + bytes);
    if (first < end) {
      std::memcpy(destination + (first - offset),
                  static_cast<const char*>(data) + (first - position), end - first);
    }
    position += length;
  };
  for (uint32_t index = 0; count > 1 && index < count; ++index)
    append(&pieces[index].bytes, sizeof(uint64_t));
  constexpr char kZeros[kParcelAlignment] = {};
  for (uint32_t index = 0; index < count; ++index) {
    append(pieces[index].data, pieces[index].bytes);
    append(kZeros, round_up(position, kParcelAlignment) - position);
  }
}

void unpack_parcel(const char* parcel, uint64_t bytes, Piece* pieces, uint32_t count) {
  uint64_t position = bytes == 0 ? 0 : list_bytes(count);
  for (uint32_t index = 0; index < count; ++index) {
    uint64_t length = bytes;
    if (bytes > 0 && count > 1) std::memcpy(&length, parcel + index * sizeof length, sizeof length);
    pieces[index] = {parcel + position, length};
    position += round_up(length, kParcelAlignment);
  }
}

}  // namespace comm_ops
