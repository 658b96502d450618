// Only instructions of Armv8.0, which every aarch64 processor has.
#ifdef __aarch64__
#include <arm_neon.h>

#include "target.h"

namespace comm_ops::cpu {
namespace {

using Floats = float32x4_t;
using Words = uint32x4_t;

COMM_OPS_INLINE void widen_halves(const void* from, Floats& low, Floats& high) {
  float16x8_t halves;
  memcpy(&halves, from, sizeof halves);
  low = vcvt_f32_f16(vget_low_f16(halves));
  high = vcvt_high_f32_f16(halves);
}

COMM_OPS_INLINE Words narrow_to_halves(Floats low, Floats high) {
  return vreinterpretq_u32_f16(vcvt_high_f16_f32(vcvt_f16_f32(low), high));
}

COMM_OPS_INLINE void widen_brain_floats(Words bits, Floats& low, Floats& high) {
  const uint16x8_t halves = vreinterpretq_u16_u32(bits);
  low = vreinterpretq_f32_u32(vshll_n_u16(vget_low_u16(halves), 16));
  high = vreinterpretq_f32_u32(vshll_high_n_u16(halves, 16));
}

COMM_OPS_INLINE Words upper_halves(Words low, Words high) {
  return vreinterpretq_u32_u16(vuzp2q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high)));
}

// Arm cores notice a run of whole-line stores and stop allocating by themselves.
COMM_OPS_INLINE void store_bypassing_cache(void* to, Words bits) { memcpy(to, &bits, sizeof bits); }

using HalfAdder = void;

#include "loops.h"

}  // namespace

constexpr InstructionSet kNeon = named("neon");

}  // namespace comm_ops::cpu
#endif
