// The integer arithmetic that tiling functions share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "op_common/op_host/util/opbase_export.h"

namespace Ops::Base {

// Rounds towards zero. As in CANN, dividing by 0 gives the value, and aligning to 0 gives 0.
template <typename T>
constexpr std::enable_if_t<std::is_integral_v<T>, T> FloorDiv(T value, T divisor) {
  return divisor == 0 ? value : value / divisor;
}

template <typename T>
constexpr std::enable_if_t<std::is_integral_v<T>, T> CeilDiv(T value, T divisor) {
  if (divisor == 0) return value;
  return value / divisor + (value % divisor != 0 && (value > 0) == (divisor > 0) ? 1 : 0);
}

template <typename T>
constexpr std::enable_if_t<std::is_integral_v<T>, T> FloorAlign(T value, T step) {
  return step == 0 ? 0 : value / step * step;
}

// The type's largest value if the result does not fit.
template <typename T>
constexpr std::enable_if_t<std::is_integral_v<T>, T> CeilAlign(T value, T step) {
  T aligned = 0;
  const bool overflows = __builtin_mul_overflow(CeilDiv(value, step), step, &aligned);
  return overflows ? std::numeric_limits<T>::max() : aligned;
}

template <typename T>
std::enable_if_t<std::is_floating_point_v<T>, bool> IsFloatEqual(T a, T b) {
  return a == b || std::fabs(a - b) <= std::numeric_limits<T>::epsilon();
}

// The largest power of two that is not above `value`, or 1 for 0.
inline uint64_t LastPow2(uint64_t value) {
  return uint64_t{1} << (63 - __builtin_clzll(value | 1));
}

struct SplitResult {
  int32_t splitCount = 0;
  int64_t splitFactor = 0;      // the length of each part but the last
  int64_t splitTailFactor = 0;  // the length of the last
};

inline bool SplitIntoEqualByParts(int64_t length, int32_t parts, SplitResult& result) {
  if (length <= 0 || parts <= 0) return false;
  const int64_t each = CeilDiv<int64_t>(length, parts), count = CeilDiv(length, each);
  result = {static_cast<int32_t>(count), each, length - (count - 1) * each};
  return true;
}

// As in CANN, a single part is only a tail: its splitFactor is 0.
inline bool SplitIntoEqualByFactor(int64_t length, int32_t each, SplitResult& result) {
  if (length <= 0 || each <= 0) return false;
  const int64_t count = CeilDiv<int64_t>(length, each);
  result = {static_cast<int32_t>(count), count == 1 ? 0 : each, length - (count - 1) * each};
  return true;
}

}  // namespace Ops::Base
