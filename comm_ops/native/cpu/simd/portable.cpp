// For any other processor: the compiler's generic vectors, and float16 by integer arithmetic.
#include "target.h"

namespace comm_ops::cpu {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));
using Shorts = uint16_t __attribute__((vector_size(16)));

constexpr uint32_t kInfinity = 0x7F800000;
constexpr uint32_t kSmallestNormalHalf = 113u << 23;
constexpr uint32_t kBeyondHalf = 143u << 23;
constexpr uint32_t kExponentShift = 112u << 23;  // between the two formats' biases

COMM_OPS_INLINE void spread(Words bits, Words& low, Words& high) {
  const Shorts shorts = reinterpret_cast<Shorts>(bits);
  low = Words{shorts[0], shorts[1], shorts[2], shorts[3]};
  high = Words{shorts[4], shorts[5], shorts[6], shorts[7]};
}

COMM_OPS_INLINE Words lower_halves(Words low, Words high) {
  Shorts shorts{};
  for (int lane = 0; lane < 4; ++lane) {
    shorts[lane] = static_cast<uint16_t>(low[lane]);
    shorts[lane + 4] = static_cast<uint16_t>(high[lane]);
  }
  return reinterpret_cast<Words>(shorts);
}

COMM_OPS_INLINE Floats from_halves(Words halves) {
  const Words magnitude = halves & 0x7FFF;
  const Words normal = (magnitude << 13) + kExponentShift;
  const Words subnormal =
      reinterpret_cast<Words>(__builtin_convertvector(magnitude, Floats) * 0x1p-24f);
  const Words finite = magnitude < 0x400 ? subnormal : normal;
  const Words bits = magnitude < 0x7C00 ? finite : normal | kInfinity;
  return reinterpret_cast<Floats>(bits | (halves & 0x8000) << 16);
}

COMM_OPS_INLINE Words to_halves(Floats values) {
  const Words bits = reinterpret_cast<Words>(values);
  const Words magnitude = bits & 0x7FFFFFFF;
  const Words normal = (magnitude - kExponentShift + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
  // Floats next to 0.5 are as far apart as float16's subnormals, so this addition rounds for us.
  const Words subnormal =
      reinterpret_cast<Words>(reinterpret_cast<Floats>(magnitude) + 0.5f) & 0x7FF;
  const Words finite = magnitude < kSmallestNormalHalf ? subnormal : normal;
  const Words special = magnitude > kInfinity ? Words{} + 0x7E00 : Words{} + 0x7C00;
  return (magnitude < kBeyondHalf ? finite : special) | ((bits >> 16) & 0x8000);
}

COMM_OPS_INLINE void widen_halves(const void* from, Floats& low, Floats& high) {
  Words bits, first, second;
  memcpy(&bits, from, sizeof bits);
  spread(bits, first, second);
  low = from_halves(first);
  high = from_halves(second);
}

COMM_OPS_INLINE Words narrow_to_halves(Floats low, Floats high) {
  return lower_halves(to_halves(low), to_halves(high));
}

COMM_OPS_INLINE void widen_brain_floats(Words bits, Floats& low, Floats& high) {
  Words first, second;
  spread(bits, first, second);
  low = reinterpret_cast<Floats>(first << 16);
  high = reinterpret_cast<Floats>(second << 16);
}

COMM_OPS_INLINE Words upper_halves(Words low, Words high) {
  return lower_halves(low >> 16, high >> 16);
}

COMM_OPS_INLINE void store_bypassing_cache(void* to, Words bits) { memcpy(to, &bits, sizeof bits); }

COMM_OPS_INLINE void finish_bypassing() {}

#include "loops.h"

}  // namespace

constexpr InstructionSet kPortable = named("portable");

}  // namespace comm_ops::cpu
