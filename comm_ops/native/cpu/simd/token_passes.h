// The loops over one token's row of float16 or bfloat16 that MoE dispatch and combine are made of.
#pragma once

#include <cstddef>
#include <cstdint>

#include "comm_ops/variant.h"

namespace comm_ops::cpu {

struct WeightedRow {
  const void* row;
  float weight;
};

// 0 + each row times its weight + each partial sum + residual, in that order. Every product and
// every sum is rounded to float32. A partial sum is the `unrounded` of another such job: for
// bfloat16 that has the even elements first, and then the odd ones.
struct WeightedSum {
  size_t count;
  const WeightedRow* rows = nullptr;
  size_t row_count = 0;
  const float* const* partial_sums = nullptr;
  size_t partial_count = 0;
  const void* residual = nullptr;  // may be null
  void* sum = nullptr;             // if it is null, `unrounded` is written
  float* unrounded = nullptr;
  Variant variant = Variant::kCached;  // as run_pass() gives it
};

// It reads the row once, which is quicker than a memcpy for each target.
struct RowCopy {
  const char* row;
  size_t bytes;
  char* const* targets;
  size_t target_count;
  char* outbox = nullptr;  // one more, which peers read
  Variant variant = Variant::kCached;
};

// Both have these. A RowCopy also has kMixed.
constexpr VariantSet kRowVariants = variant_set({Variant::kStreamed, Variant::kBackward});

// A packed row is a 16-bit scale for each group of elements, then an int8 for each element.
constexpr size_t kPackedGroup = 8;
constexpr size_t packed_scale_bytes(size_t count) {
  return 2 * ((count + kPackedGroup - 1) / kPackedGroup);
}

struct TokenPasses {
  void (*copy)(const RowCopy&);
  void (*weighted_sum)(const WeightedSum&);
  // With v = row * smoothing (which may be null) and s = 127 / max|v|: to = v * s, rounded to even.
  // Returns 1 / s. Where max|v| is 0, infinite or NaN, that is returned, and `to` is zeros.
  float (*quantise)(const void* row, const float* smoothing, int8_t* to, size_t count);
  // A group's scale is max|v| / 127. Each v / scale is rounded to float16, and then to int8.
  void (*pack)(const void* row, void* packed, size_t count);
  void (*unpack)(const void* packed, void* row, size_t count);
};

}  // namespace comm_ops::cpu
