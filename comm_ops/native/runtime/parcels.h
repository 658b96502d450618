// How the pieces of an uneven exchange travel between hosts. Those for one peer form a parcel:
// their sizes, unless there is only one piece, and then each piece, rounded up to 8 bytes. If all
// are empty, so is the parcel.
#pragma once

#include "comm_ops/call.h"

namespace comm_ops {

constexpr uint64_t kParcelAlignment = 8;

// Without the rounding of the last piece.
uint64_t parcel_bytes(const Piece* pieces, uint32_t count);
// Writes the parcel's bytes [offset, offset + bytes), which may include that rounding.
void pack_parcel(const Piece* pieces, uint32_t count, uint64_t offset, uint64_t bytes,
                 char* destination);
void unpack_parcel(const char* parcel, uint64_t bytes, Piece* pieces, uint32_t count);

}  // namespace comm_ops
