// The passes of int8_passes.h. It is a part of loops.h, and made of the same pieces.
#pragma once

// Plain loops, which compilers vectorise better than they convert vectors of bytes.
inline void widen_int8_pass(const int8_t* __restrict from, size_t stride, float* __restrict to,
                            size_t lines, size_t length) {
  // The processor's own prefetcher does not follow short runs from one page to the next.
  constexpr size_t kCacheLine = 64;
  const size_t ahead = kPrefetchBytes / (length + 1) + 1;
  for (size_t line = 0; line < lines; ++line, from += stride, to += length) {
    const int8_t* later = line + ahead < lines ? from + ahead * stride : from;
    size_t index = 0;
    for (; index + kCacheLine <= length; index += kCacheLine) {
      __builtin_prefetch(later + index);
      for (size_t byte = 0; byte < kCacheLine; ++byte) to[index + byte] = from[index + byte];
    }
    for (; index < length; ++index) to[index] = from[index];
  }
}

inline void accumulate_pass(const float* __restrict whole, int32_t* __restrict total, size_t count,
                            bool is_first) {
  for (size_t index = 0; index < count; ++index) {
    total[index] = (is_first ? 0 : total[index]) + static_cast<int32_t>(whole[index]);
  }
}

// Stretch loads 32-bit words only as floats, so here and below Floats carry the bits of int32s.
COMM_OPS_INLINE Floats from_integers(Floats bits) {
  return __builtin_convertvector(reinterpret_cast<Int32s>(bits), Floats);
}

// A sum that overflows has not cancelled, so there float32 is accurate enough.
COMM_OPS_INLINE Floats sum_of_integers(Floats left_bits, Floats right_bits) {
  const Words left = reinterpret_cast<Words>(left_bits),
              right = reinterpret_cast<Words>(right_bits);
  const Words sum = left + right;
  const Floats exact = from_integers(reinterpret_cast<Floats>(sum));
  const Floats apart = from_integers(left_bits) + from_integers(right_bits);
  return reinterpret_cast<Int32s>((sum ^ left) & (sum ^ right)) < 0 ? apart : exact;
}

struct DequantiseStep : Dequantise {
  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    auto values = here.load_floats(reinterpret_cast<const float*>(product));
    if (bias) {
      const auto more = here.load_floats(reinterpret_cast<const float*>(bias));
      values = {sum_of_integers(values.low, more.low), sum_of_integers(values.high, more.high)};
    } else {
      values = {from_integers(values.low), from_integers(values.high)};
    }
    values = times(times(values, here.load_floats(scales)), row_scale);
    if (addend) values = values + here.load(addend);
    here.store(out, values.narrow());
  }
};

template <Element kElement>
void dequantise_pass(const Dequantise& job) {
  sweep<kElement>(0, job.count, DequantiseStep{job});
}

constexpr Int8Passes kInt8Passes = {
    widen_int8_pass,
    accumulate_pass,
    {dequantise_pass<Element::kFloat16>, dequantise_pass<Element::kBFloat16>}};
