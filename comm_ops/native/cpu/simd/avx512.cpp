#ifdef __x86_64__
// GCC 12 warns about the deliberately undefined operands inside its own AVX-512 intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "target.h"

namespace comm_ops::cpu {
COMM_OPS_BEGIN_TARGET("avx512f,avx512bw,avx512vl")
namespace {

using Floats = float __attribute__((vector_size(64)));
using Words = uint32_t __attribute__((vector_size(64)));

COMM_OPS_INLINE __m512i raw(Words bits) { return reinterpret_cast<__m512i>(bits); }

COMM_OPS_INLINE void widen_halves(const void* from, Floats& low, Floats& high) {
  low = _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
  high = _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i*>(from) + 1));
}

COMM_OPS_INLINE Words narrow_to_halves(Floats low, Floats high) {
  const __m512i first = _mm512_castsi256_si512(_mm512_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT));
  return reinterpret_cast<Words>(
      _mm512_inserti64x4(first, _mm512_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT), 1));
}

constexpr Words kLaneNumbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

COMM_OPS_INLINE void widen_brain_floats(Words bits, Floats& low, Floats& high) {
  constexpr __mmask32 kUpperHalves = 0xAAAAAAAA;
  low = _mm512_castsi512_ps(
      _mm512_maskz_permutexvar_epi16(kUpperHalves, raw(kLaneNumbers << 16), raw(bits)));
  high = _mm512_castsi512_ps(
      _mm512_maskz_permutexvar_epi16(kUpperHalves, raw((kLaneNumbers + 16) << 16), raw(bits)));
}

COMM_OPS_INLINE Words upper_halves(Words low, Words high) {
  const Words odd_halves = (kLaneNumbers * 4 + 1) | (kLaneNumbers * 4 + 3) << 16;
  return reinterpret_cast<Words>(_mm512_permutex2var_epi16(raw(low), raw(odd_halves), raw(high)));
}

COMM_OPS_INLINE void store_bypassing_cache(void* to, Words bits) {
  _mm512_stream_si512(static_cast<__m512i*>(to), raw(bits));
}

using HalfAdder = void;

#include "loops.h"

}  // namespace
COMM_OPS_END_TARGET

constexpr InstructionSet kAvx512 = named("avx512");

}  // namespace comm_ops::cpu
#endif
