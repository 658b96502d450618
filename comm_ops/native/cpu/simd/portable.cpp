// For any other processor: the compiler's generic vectors, and float16 by integer arithmetic.
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "target.h"

namespace comm_ops::cpu {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));
using Shorts = uint16_t __attribute__((vector_size(16)));
// SSE2 compares only signed numbers.
using SignedWords = int32_t __attribute__((vector_size(16)));
using SignedShorts = int16_t __attribute__((vector_size(16)));

constexpr uint32_t kInfinity = 0x7F800000;
constexpr uint32_t kSmallestNormalHalf = 113u << 23;
constexpr uint32_t kBeyondHalf = 143u << 23;
constexpr uint32_t kExponentShift = 112u << 23;  // between the two formats' biases

// Compilers make slow code of the generic forms of these four, so x86 has its own.
#ifdef __SSE2__
template <class Vector>
COMM_OPS_INLINE __m128i raw(Vector bits) {
  return reinterpret_cast<__m128i>(bits);
}

COMM_OPS_INLINE void join(Shorts lower, Shorts upper, Words& low, Words& high) {
  low = reinterpret_cast<Words>(_mm_unpacklo_epi16(raw(lower), raw(upper)));
  high = reinterpret_cast<Words>(_mm_unpackhi_epi16(raw(lower), raw(upper)));
}

COMM_OPS_INLINE Words upper_halves(Words low, Words high) {
  return reinterpret_cast<Words>(
      _mm_packs_epi32(_mm_srai_epi32(raw(low), 16), _mm_srai_epi32(raw(high), 16)));
}

COMM_OPS_INLINE bool any(SignedShorts mask) { return _mm_movemask_epi8(raw(mask)) != 0; }

COMM_OPS_INLINE void store_bypassing_cache(void* to, Words bits) {
  _mm_stream_si128(static_cast<__m128i*>(to), raw(bits));
}
#else
COMM_OPS_INLINE void join(Shorts lower, Shorts upper, Words& low, Words& high) {
  low = Words{lower[0], lower[1], lower[2], lower[3]} |
        Words{upper[0], upper[1], upper[2], upper[3]} << 16;
  high = Words{lower[4], lower[5], lower[6], lower[7]} |
         Words{upper[4], upper[5], upper[6], upper[7]} << 16;
}

COMM_OPS_INLINE Words upper_halves(Words low, Words high) {
  Shorts shorts{};
  for (int lane = 0; lane < 4; ++lane) {
    shorts[lane] = static_cast<uint16_t>(low[lane] >> 16);
    shorts[lane + 4] = static_cast<uint16_t>(high[lane] >> 16);
  }
  return reinterpret_cast<Words>(shorts);
}

COMM_OPS_INLINE bool any(SignedShorts mask) {
  uint64_t halves[2];
  memcpy(halves, &mask, sizeof mask);
  return (halves[0] | halves[1]) != 0;
}

COMM_OPS_INLINE void store_bypassing_cache(void* to, Words bits) { memcpy(to, &bits, sizeof bits); }
#endif

COMM_OPS_INLINE SignedWords below(Words magnitudes, int32_t limit) {
  return reinterpret_cast<SignedWords>(magnitudes) < limit;
}

COMM_OPS_INLINE Floats from_halves(Words halves) {
  const Words magnitude = halves & 0x7FFF;
  const Words normal = (magnitude << 13) + kExponentShift;
  const Words subnormal = reinterpret_cast<Words>(
      __builtin_convertvector(reinterpret_cast<SignedWords>(magnitude), Floats) * 0x1p-24f);
  const Words finite = below(magnitude, 0x400) ? subnormal : normal;
  const Words bits = below(magnitude, 0x7C00) ? finite : normal | kInfinity;
  return reinterpret_cast<Floats>(bits | (halves & 0x8000) << 16);
}

COMM_OPS_INLINE Words to_halves(Floats values) {
  const Words bits = reinterpret_cast<Words>(values);
  const Words magnitude = bits & 0x7FFFFFFF;
  const Words normal = (magnitude - kExponentShift + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  // Floats next to 0.5 are as far apart as float16's subnormals, so this addition rounds for us.
  const Words subnormal =
      reinterpret_cast<Words>(reinterpret_cast<Floats>(magnitude) + 0.5f) & 0x7FF;
  const Words finite = below(magnitude, kSmallestNormalHalf) ? subnormal : normal;
  const Words special = below(magnitude, kInfinity + 1) ? Words{} + 0x7C00 : Words{} + 0x7E00;
  return (below(magnitude, kBeyondHalf) ? finite : special) | ((bits >> 16) & 0x8000);
}

COMM_OPS_INLINE void widen_halves(const void* from, Floats& low, Floats& high) {
  SignedShorts halves;
  memcpy(&halves, from, sizeof halves);
  const Shorts bits = reinterpret_cast<Shorts>(halves);
  const SignedShorts magnitude = halves & 0x7FFF, nonzero = magnitude > 0;
  Words first, second;
  if (__builtin_expect(any((nonzero & (magnitude < 0x400)) | (magnitude > 0x7BFF)), false)) {
    join(bits, Shorts{}, first, second);
    low = from_halves(first);
    high = from_halves(second);
    return;
  }
  // Normal numbers and zeros, eight at a time.
  const SignedShorts upper = (magnitude >> 3) + (nonzero & int16_t{kExponentShift >> 16});
  join(bits << 13, reinterpret_cast<Shorts>(upper | (halves ^ magnitude)), first, second);
  low = reinterpret_cast<Floats>(first);
  high = reinterpret_cast<Floats>(second);
}

COMM_OPS_INLINE Words narrow_to_halves(Floats low, Floats high) {
  const Words first = reinterpret_cast<Words>(low), second = reinterpret_cast<Words>(high);
  const SignedShorts upper = reinterpret_cast<SignedShorts>(upper_halves(first, second));
  const SignedShorts magnitude = upper & 0x7FFF, nonzero = magnitude > 0;
  const SignedShorts tiny = nonzero & (magnitude < int16_t{kSmallestNormalHalf >> 16});
  if (__builtin_expect(any(tiny | (magnitude >= int16_t{kBeyondHalf >> 16})), false)) {
    return upper_halves(to_halves(low) << 16, to_halves(high) << 16);
  }
  // Normal numbers, and those that become zeros.
  const auto rounded = [](Words bits) {
    return (bits - kExponentShift + 0xFFF + ((bits >> 13) & 1)) << 3;
  };
  const Words normal = upper_halves(rounded(first), rounded(second));
  return (normal & reinterpret_cast<Words>(nonzero)) | reinterpret_cast<Words>(upper ^ magnitude);
}

COMM_OPS_INLINE void widen_brain_floats(Words bits, Floats& low, Floats& high) {
  Words first, second;
  join(Shorts{}, reinterpret_cast<Shorts>(bits), first, second);
  low = reinterpret_cast<Floats>(first);
  high = reinterpret_cast<Floats>(second);
}

#ifdef __SSE2__
// A float16's fields, moved to a float's places, are its value times 2^-112, subnormals too. So two
// can be added without converting them.
struct HalfAdder {
  // Not if this thread flushes subnormals.
  static bool is_exact() {
    volatile float tiny = 0x1p-140f;
    const float sum = tiny + tiny;
    uint32_t bits;
    memcpy(&bits, &sum, sizeof bits);
    return bits != 0;
  }

  // Below 2^15, so that neither is infinite or NaN, and the sum is at most the largest float16.
  static COMM_OPS_INLINE bool takes(Words left, Words right) {
    const SignedShorts one = reinterpret_cast<SignedShorts>(left) & 0x7FFF;
    const SignedShorts other = reinterpret_cast<SignedShorts>(right) & 0x7FFF;
    return !any((one > other ? one : other) > 0x77FF);
  }

  static COMM_OPS_INLINE Words add(Words left, Words right) {
    Words left_low, left_high, right_low, right_high;
    scale(left, left_low, left_high);
    scale(right, right_low, right_high);
    const SignedWords low = rounded_sum(left_low, right_low);
    const SignedWords high = rounded_sum(left_high, right_high);
    // A negative one saturates, which leaves just its sign.
    return reinterpret_cast<Words>(_mm_packs_epi32(raw(low), raw(high)) |
                                   _mm_packs_epi32(raw(low & 0x7FFF), raw(high & 0x7FFF)));
  }

 private:
  static COMM_OPS_INLINE void scale(Words halves, Words& low, Words& high) {
    const Shorts upper = reinterpret_cast<Shorts>(reinterpret_cast<SignedShorts>(halves) >> 3);
    join(reinterpret_cast<Shorts>(halves) << 13, upper & 0x8FFF, low, high);
  }

  // The float16's magnitude is in the low 15 bits.
  static COMM_OPS_INLINE SignedWords rounded_sum(Words left, Words right) {
    const Words bits =
        reinterpret_cast<Words>(reinterpret_cast<Floats>(left) + reinterpret_cast<Floats>(right));
    return reinterpret_cast<SignedWords>(bits + 0xFFF + ((bits >> 13) & 1)) >> 13;
  }
};
#else
using HalfAdder = void;
#endif

#include "loops.h"

}  // namespace

constexpr InstructionSet kPortable = named("portable");

}  // namespace comm_ops::cpu
