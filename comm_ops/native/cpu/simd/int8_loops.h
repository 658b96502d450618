// The passes of int8_passes.h. It is a part of loops.h, and made of the same pieces.
#pragma once

// Plain loops, which compilers vectorise better than they convert vectors of bytes.
inline void widen_int8_pass(const int8_t* __restrict from, size_t stride, float* __restrict to,
                            size_t lines, size_t length) {
  // The processor's own prefetcher does not follow short runs from one page to the next.
  constexpr size_t kLinesAhead = 4, kCacheLine = 64;
  for (size_t line = 0; line < lines; ++line, from += stride, to += length) {
    for (size_t byte = 0; line + kLinesAhead < lines && byte < length; byte += kCacheLine) {
      __builtin_prefetch(from + kLinesAhead * stride + byte);
    }
    for (size_t index = 0; index < length; ++index) to[index] = from[index];
  }
}

inline void accumulate_pass(const float* __restrict whole, int32_t* __restrict total, size_t count,
                            bool is_first) {
  for (size_t index = 0; index < count; ++index) {
    total[index] = (is_first ? 0 : total[index]) + static_cast<int32_t>(whole[index]);
  }
}

// Both arguments hold the bits of int32s. A sum that overflows has not cancelled, so there float32
// is accurate enough.
COMM_OPS_INLINE Floats sum_of_integers(Floats left_bits, Floats right_bits) {
  const Int32s left = reinterpret_cast<Int32s>(left_bits);
  const Int32s right = reinterpret_cast<Int32s>(right_bits);
  const Int32s sum =
      reinterpret_cast<Int32s>(reinterpret_cast<Words>(left) + reinterpret_cast<Words>(right));
  const Floats apart =
      __builtin_convertvector(left, Floats) + __builtin_convertvector(right, Floats);
  return ((sum ^ left) & (sum ^ right)) < 0 ? apart : __builtin_convertvector(sum, Floats);
}

struct DequantiseStep : Dequantise {
  template <class Stretch>
  COMM_OPS_INLINE void operator()(Stretch here) const {
    typename Stretch::Values offsets;
    if (bias) offsets = here.load_floats(reinterpret_cast<const float*>(bias));
    auto values = here.load_floats(reinterpret_cast<const float*>(product));
    values = {sum_of_integers(values.low, offsets.low), sum_of_integers(values.high, offsets.high)};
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
