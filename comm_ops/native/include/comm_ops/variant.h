// The ways in which a pass can go through memory. All give the same bits.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace comm_ops {

// Those from kMixed on write past the cache, which spares reading a line before it is overwritten.
enum class Variant : uint8_t {
  kCached,      // plain stores; every pass has it
  kPrefetched,  // plain stores, to lines that were asked for earlier
  kMixed,       // streaming stores for what peers read, and plain ones for the rest
  kStreamed,    // streaming stores
  kBackward,    // streaming stores, from the end to the start
  kBuffered,    // a block is made in the cache, and then streamed to one output at a time
};

constexpr const char* kVariantNames[] = {"cached",   "prefetched", "mixed",
                                         "streamed", "backward",   "buffered"};

constexpr bool bypasses_cache(Variant variant) { return variant >= Variant::kMixed; }

// Who reads a pass's output next. A kind of store has costs after the pass, which depend on this.
enum class Reader : uint8_t {
  kLate,    // it will have left the cache by then
  kCaller,  // perhaps soon, and from the cache after plain stores
  kPeer,    // at once, within the call
};

// Bit v stands for variant v.
using VariantSet = uint32_t;

constexpr VariantSet variant_set(std::initializer_list<Variant> variants) {
  VariantSet set = 0;
  for (const Variant variant : variants) set |= VariantSet{1} << static_cast<int>(variant);
  return set;
}

}  // namespace comm_ops
