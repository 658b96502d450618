// Copies wait for memory, so the baseline instruction set's registers are wide enough.
#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "comm_ops/large_pass.h"

namespace comm_ops {
namespace {

constexpr uint64_t kLineBytes = 64, kPrefetchBytes = 1024;
// A flat copy is cut into slices at multiples of this.
constexpr uint64_t kUnitBytes = 1024;
constexpr VariantSet kVariants =
    variant_set({Variant::kPrefetched, Variant::kStreamed, Variant::kBackward});

using Register = long long __attribute__((vector_size(16)));

template <bool kStreams>
inline void copy_line(char* to, const char* from) {
  Register line[kLineBytes / sizeof(Register)];
#pragma GCC unroll 4
  for (uint64_t at = 0; at < 4; ++at) std::memcpy(&line[at], from + 16 * at, sizeof(Register));
#pragma GCC unroll 4
  for (uint64_t at = 0; at < 4; ++at) {
#ifdef __x86_64__
    if constexpr (kStreams) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to) + at, line[at]);
      continue;
    }
#endif
    std::memcpy(to + 16 * at, &line[at], sizeof(Register));
  }
}

void copy_as(Variant variant, char* to, const char* from, uint64_t bytes) {
  if (variant == Variant::kCached) return void(std::memcpy(to, from, bytes));
  const uint64_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % kLineBytes);
  const uint64_t end = bytes - (bytes - head) % kLineBytes;
  if (head > 0) std::memcpy(to, from, head);
  if (variant == Variant::kPrefetched) {
    for (uint64_t at = head; at < end; at += kLineBytes) {
      __builtin_prefetch(from + at + kPrefetchBytes);
      __builtin_prefetch(to + at + kPrefetchBytes, 1);
      copy_line<false>(to + at, from + at);
    }
  } else if (variant == Variant::kStreamed) {
    for (uint64_t at = head; at < end; at += kLineBytes) {
      __builtin_prefetch(from + at + kPrefetchBytes);
      copy_line<true>(to + at, from + at);
    }
  } else {
    for (uint64_t at = end; at > head;) {
      at -= kLineBytes;
      __builtin_prefetch(from + at - kPrefetchBytes);
      copy_line<true>(to + at, from + at);
    }
  }
  if (end < bytes) std::memcpy(to + end, from + end, bytes - end);
}

}  // namespace

Copier::Copier(const char* name, uint64_t call_bytes, uint32_t ranks, Reader soonest)
    : name_(name),
      call_bytes_(2 * call_bytes),
      reader_(cache_holds(call_bytes_, ranks) ? soonest : Reader::kLate) {}

void Copier::copy(void* to, const void* from, uint64_t bytes, uint64_t source) const {
  const auto copy_units = [&](Variant variant, uint64_t first, uint64_t count) {
    const uint64_t start = first * kUnitBytes, length = std::min(count * kUnitBytes, bytes - start);
    copy_as(variant, static_cast<char*>(to) + start, static_cast<const char*>(from) + start,
            length);
    return 2 * length;
  };
  run_pass({name_, kVariants, placement_of({to, from}, {source}), call_bytes_, reader_},
           (bytes + kUnitBytes - 1) / kUnitBytes, 2 * kUnitBytes, copy_units);
}

void Copier::copy_rows(void* to, uint64_t to_stride, const void* from, uint64_t from_stride,
                       uint64_t row_bytes, uint64_t rows, uint64_t source) const {
  if (row_bytes == 0) return;
  if (rows == 1 || (to_stride == row_bytes && from_stride == row_bytes)) {
    return copy(to, from, rows * row_bytes, source);
  }
  const auto copy_some = [&](Variant variant, uint64_t first, uint64_t count) {
    for (uint64_t row = first; row < first + count; ++row) {
      copy_as(variant, static_cast<char*>(to) + row * to_stride,
              static_cast<const char*>(from) + row * from_stride, row_bytes);
    }
    return 2 * count * row_bytes;
  };
  const uint64_t placement = placement_of({to, from}, {source, to_stride, from_stride, row_bytes});
  run_pass({name_, kVariants, placement, call_bytes_, reader_}, rows, 2 * row_bytes, copy_some);
}

}  // namespace comm_ops
