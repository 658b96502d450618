#ifdef __x86_64__
#include <immintrin.h>

#include "target.h"

namespace comm_ops::cpu {
COMM_OPS_BEGIN_TARGET("avx2,f16c")
namespace {

using Floats = float __attribute__((vector_size(32)));
using Words = uint32_t __attribute__((vector_size(32)));

COMM_OPS_INLINE __m256i Raw(Words bits) { return reinterpret_cast<__m256i>(bits); }

COMM_OPS_INLINE void WidenHalves(Words bits, Floats& low, Floats& high) {
  low = _mm256_cvtph_ps(_mm256_castsi256_si128(Raw(bits)));
  high = _mm256_cvtph_ps(_mm256_extracti128_si256(Raw(bits), 1));
}

COMM_OPS_INLINE Words NarrowToHalves(Floats low, Floats high) {
  return reinterpret_cast<Words>(_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                                  _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT)));
}

// Unpacking and packing work within each 128-bit half; this order of quarters makes up for it.
constexpr int kSwapMiddleQuarters = 0xD8;

COMM_OPS_INLINE void WidenBrainFloats(Words bits, Floats& low, Floats& high) {
  const __m256i swapped = _mm256_permute4x64_epi64(Raw(bits), kSwapMiddleQuarters);
  low = _mm256_castsi256_ps(_mm256_unpacklo_epi16(_mm256_setzero_si256(), swapped));
  high = _mm256_castsi256_ps(_mm256_unpackhi_epi16(_mm256_setzero_si256(), swapped));
}

COMM_OPS_INLINE Words UpperHalves(Words low, Words high) {
  const __m256i packed = _mm256_packus_epi32(Raw(low >> 16), Raw(high >> 16));
  return reinterpret_cast<Words>(_mm256_permute4x64_epi64(packed, kSwapMiddleQuarters));
}

COMM_OPS_INLINE void StoreBypassingCache(void* to, Words bits) {
  _mm256_stream_si256(static_cast<__m256i*>(to), Raw(bits));
}

COMM_OPS_INLINE void FinishBypassing() { _mm_sfence(); }

#include "loops.h"

}  // namespace
COMM_OPS_END_TARGET

constexpr InstructionSet kAvx2 = Named("avx2");

}  // namespace comm_ops::cpu
#endif
