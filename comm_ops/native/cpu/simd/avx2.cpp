#ifdef __x86_64__
#include <immintrin.h>

#include "target.h"

namespace comm_ops::cpu {
COMM_OPS_BEGIN_TARGET("avx2,f16c")
namespace {

using Floats = float __attribute__((vector_size(32)));
using Words = uint32_t __attribute__((vector_size(32)));

COMM_OPS_INLINE __m256i raw(Words bits) { return reinterpret_cast<__m256i>(bits); }

COMM_OPS_INLINE void widen_halves(const void* from, Floats& low, Floats& high) {
  low = _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from)));
  high = _mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from) + 1));
}

COMM_OPS_INLINE Words narrow_to_halves(Floats low, Floats high) {
  return reinterpret_cast<Words>(_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                                  _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)));
}

// Unpacking and packing work within each 128-bit half; this order of quarters makes up for it.
constexpr int kSwapMiddleQuarters = 0xD8;

COMM_OPS_INLINE void widen_brain_floats(Words bits, Floats& low, Floats& high) {
  const __m256i swapped = _mm256_permute4x64_epi64(raw(bits), kSwapMiddleQuarters);
  low = _mm256_castsi256_ps(_mm256_unpacklo_epi16(_mm256_setzero_si256(), swapped));
  high = _mm256_castsi256_ps(_mm256_unpackhi_epi16(_mm256_setzero_si256(), swapped));
}

COMM_OPS_INLINE Words upper_halves(Words low, Words high) {
  const __m256i packed = _mm256_packus_epi32(raw(low >> 16), raw(high >> 16));
  return reinterpret_cast<Words>(_mm256_permute4x64_epi64(packed, kSwapMiddleQuarters));
}

COMM_OPS_INLINE void store_bypassing_cache(void* to, Words bits) {
  _mm256_stream_si256(static_cast<__m256i*>(to), raw(bits));
}

using HalfAdder = void;

#include "loops.h"

}  // namespace
COMM_OPS_END_TARGET

constexpr InstructionSet kAvx2 = named("avx2");

}  // namespace comm_ops::cpu
#endif
