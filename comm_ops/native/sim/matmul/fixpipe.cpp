#include "matmul/fixpipe.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "matmul/matrix.h"

namespace comm_ops::sim {
namespace {

constexpr float kLargestHalf = 65504;

// The chip multiplies with 10 bits of the mantissa.
float scale_in(uint64_t word) {
  const uint32_t bits = word & 0xFFFFE000;
  float scale;
  std::memcpy(&scale, &bits, sizeof(scale));
  return scale;
}

// Rounds to 9 bits, adds the word's offset, and saturates to int8 or uint8 as the word says.
uint8_t to_byte(float scaled, uint64_t word) {
  const int offset = static_cast<int>((word >> 37 & 0x1FF) ^ 0x100) - 0x100;
  const int rounded = std::isnan(scaled) ? 0 : std::nearbyint(std::clamp(scaled, -256.0f, 255.0f));
  const bool is_signed = word >> 46 & 1;
  return is_signed ? std::clamp(rounded + offset, -128, 127) : std::clamp(rounded + offset, 0, 255);
}

template <class Sum>
void convert(void* to, const Sum* sums, int64_t count, const Conversion& how) {
  thread_local std::vector<Sum> rectified;
  if (how.relu) {
    rectified.assign(sums, sums + count);
    for (Sum& sum : rectified) sum = std::max(sum, Sum{0});
    sums = rectified.data();
  }
  if (how.quant == nullptr) {
    if constexpr (std::is_same_v<Sum, float>) return narrow(to, how.type, sums, count);
    std::memcpy(to, sums, count * sizeof(Sum));
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    char* const element = static_cast<char*>(to) + i * bytes_of(how.type);
    float scaled = static_cast<float>(sums[i]) * scale_in(how.quant[i]);
    if (how.type == ElementType::kHalf) scaled = std::clamp(scaled, -kLargestHalf, kLargestHalf);
    if (bytes_of(how.type) == 1) {
      *element = to_byte(scaled, how.quant[i]);
    } else {
      narrow(element, how.type, &scaled, 1);
    }
  }
}

template <class T>
void combine(MatmulAtomic how, T* into, const T* values, int64_t count) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  for (int64_t i = 0; i < count; ++i) {
    if (how == MatmulAtomic::kAdd) {
      into[i] = static_cast<T>(Wide{into[i]} + values[i]);
    } else {
      into[i] =
          how == MatmulAtomic::kMax ? std::max(into[i], values[i]) : std::min(into[i], values[i]);
    }
  }
}

// The chip rounds to C's type first, and memory combines in that type.
template <class Sum>
void store(void* to, const Sum* sums, int64_t count, const Conversion& how) {
  if (how.atomic == MatmulAtomic::kNone) return convert(to, sums, count, how);
  std::vector<int32_t> rounded(count);
  convert(rounded.data(), sums, count, how);
  if (how.type == ElementType::kInt32) {
    return combine(how.atomic, static_cast<int32_t*>(to), rounded.data(), count);
  }
  if (how.type == ElementType::kInt8) {
    return combine(how.atomic, static_cast<int8_t*>(to),
                   reinterpret_cast<const int8_t*>(rounded.data()), count);
  }
  std::vector<float> old(count), values(count);
  widen(old.data(), to, how.type, count);
  widen(values.data(), rounded.data(), how.type, count);
  combine(how.atomic, old.data(), values.data(), count);
  narrow(to, how.type, old.data(), count);
}

}  // namespace

void store_sums(void* to, const float* sums, int64_t count, const Conversion& conversion) {
  store(to, sums, count, conversion);
}

void store_sums(void* to, const int32_t* sums, int64_t count, const Conversion& conversion) {
  store(to, sums, count, conversion);
}

}  // namespace comm_ops::sim
