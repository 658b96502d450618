#include "core/elements.h"

#include <algorithm>

#include "comm_ops/float16.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace comm_ops::sim {
namespace {

// Calls `use` with a value of the C++ type that stores an integer `type`.
template <class Use>
void with_integer_type(ElementType type, Use&& use) {
  switch (type) {
    case ElementType::kInt8:
      return use(int8_t{});
    case ElementType::kUint8:
      return use(uint8_t{});
    case ElementType::kInt16:
      return use(int16_t{});
    case ElementType::kUint16:
      return use(uint16_t{});
    case ElementType::kInt32:
      return use(int32_t{});
    case ElementType::kUint32:
      return use(uint32_t{});
    default:
      return use(int64_t{});
  }
}

// Through memcpy, because kernels may hand over misaligned data, which is reported and then used.
template <class To, class From, class Convert>
void convert(void* to, const void* from, size_t first, size_t count, Convert&& convert_one) {
  for (size_t i = first; i < count; ++i) {
    From value;
    std::memcpy(&value, static_cast<const char*>(from) + i * sizeof(From), sizeof(From));
    const To result = convert_one(value);
    std::memcpy(static_cast<char*>(to) + i * sizeof(To), &result, sizeof(To));
  }
}

// Both convert as many leading elements as the processor has instructions for, and return that.
#if defined(__x86_64__)
const bool kConvertsHalves = (__builtin_cpu_init(), __builtin_cpu_supports("avx2"));

__attribute__((target("avx2,f16c"))) size_t widen_halves_natively(float* to, const void* from,
                                                                  size_t count) {
  const size_t groups = count / 8;
  for (size_t i = 0; i < groups; ++i) {
    _mm256_storeu_ps(to + 8 * i,
                     _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i_u*>(from) + i)));
  }
  return groups * 8;
}

__attribute__((target("avx2,f16c"))) size_t narrow_halves_natively(void* to, const float* from,
                                                                   size_t count) {
  const size_t groups = count / 8;
  for (size_t i = 0; i < groups; ++i) {
    _mm_storeu_si128(static_cast<__m128i_u*>(to) + i,
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + 8 * i), _MM_FROUND_TO_NEAREST_INT));
  }
  return groups * 8;
}
#elif defined(__aarch64__)
constexpr bool kConvertsHalves = true;

size_t widen_halves_natively(float* to, const void* from, size_t count) {
  convert<float, __fp16>(to, from, 0, count, [](const __fp16& value) -> float { return value; });
  return count;
}

size_t narrow_halves_natively(void* to, const float* from, size_t count) {
  convert<__fp16, float>(to, from, 0, count, [](float value) { return value; });
  return count;
}
#else
constexpr bool kConvertsHalves = false;
size_t widen_halves_natively(float*, const void*, size_t) { return 0; }
size_t narrow_halves_natively(void*, const float*, size_t) { return 0; }
#endif

template <class Number>
void combine_as(uint8_t* to, const uint8_t* from, size_t count, Combine combine, ElementType type) {
  constexpr size_t kChunk = 256;
  Number a[kChunk], b[kChunk];
  for (size_t done = 0; done < count; done += kChunk) {
    const size_t length = std::min(kChunk, count - done);
    const size_t offset = done * size_of(type);
    widen(a, to + offset, type, length);
    widen(b, from + offset, type, length);
    for (size_t i = 0; i < length; ++i) {
      a[i] = combine == Combine::kSum   ? a[i] + b[i]
             : combine == Combine::kMax ? larger(a[i], b[i])
                                        : smaller(a[i], b[i]);
    }
    narrow(to + offset, type, a, length);
  }
}

}  // namespace

size_t size_of(ElementType type) {
  if (!is_floating(type)) return size_t{1} << static_cast<int>(type) / 2;
  return type == ElementType::kFloat ? 4 : 2;
}

const char* name_of(ElementType type) {
  static const char* const kNames[] = {"int8",    "uint8",    "int16",   "uint16",
                                       "int32",   "uint32",   "int64",   "uint64",
                                       "float16", "bfloat16", "float32", "other"};
  return kNames[static_cast<int>(type)];
}

void widen(float* to, const void* from, ElementType type, size_t count) {
  if (type == ElementType::kHalf) {
    const size_t done = kConvertsHalves ? widen_halves_natively(to, from, count) : 0;
    convert<float, uint16_t>(to, from, done, count, half_to_float);
  } else if (type == ElementType::kBfloat16) {
    convert<float, uint16_t>(to, from, 0, count,
                             [](uint16_t bits) { return bfloat16_to_float(bits); });
  } else {
    std::memmove(to, from, count * sizeof(float));
  }
}

void narrow(void* to, ElementType type, const float* from, size_t count) {
  if (type == ElementType::kHalf) {
    const size_t done = kConvertsHalves ? narrow_halves_natively(to, from, count) : 0;
    convert<uint16_t, float>(to, from, done, count, float_to_half);
  } else if (type == ElementType::kBfloat16) {
    convert<uint16_t, float>(to, from, 0, count,
                             [](float value) { return float_to_bfloat16(value); });
  } else {
    std::memmove(to, from, count * sizeof(float));
  }
}

void widen(int64_t* to, const void* from, ElementType type, size_t count) {
  with_integer_type(type, [&](auto zero) {
    convert<int64_t, decltype(zero)>(to, from, 0, count, [](auto value) { return value; });
  });
}

void narrow(void* to, ElementType type, const int64_t* from, size_t count) {
  with_integer_type(type, [&](auto zero) {
    convert<decltype(zero), int64_t>(to, from, 0, count, [](auto value) { return value; });
  });
}

long double load(const void* element, ElementType type) {
  if (is_floating(type)) {
    float value;
    widen(&value, element, type, 1);
    return value;
  }
  int64_t value;
  widen(&value, element, type, 1);
  if (type == ElementType::kUint64) return static_cast<uint64_t>(value);
  return value;
}

void store(void* element, ElementType type, long double value) {
  if (is_floating(type)) {
    const auto real = static_cast<float>(value);
    return narrow(element, type, &real, 1);
  }
  const int64_t whole = value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
  narrow(element, type, &whole, 1);
}

void fill(void* to, const void* element, size_t element_bytes, size_t count) {
  const size_t bytes = element_bytes * count;
  if (bytes == 0) return;
  std::memmove(to, element, element_bytes);
  for (size_t done = element_bytes; done < bytes; done *= 2) {
    std::memcpy(static_cast<char*>(to) + done, to, std::min(done, bytes - done));
  }
}

void combine_into(void* to, const void* from, size_t bytes, Combine combine, ElementType type) {
  if (bytes == 0) return;
  if (combine == Combine::kNone) {
    std::memmove(to, from, bytes);
    return;
  }
  const auto run = is_floating(type) ? combine_as<float> : combine_as<int64_t>;
  run(static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from), bytes / size_of(type), combine,
      type);
}

}  // namespace comm_ops::sim
