// Calls that move the elements of a matrix about: Transpose with a tiling, Pad and UnPad.
#pragma once

#include "kernel_tiling/high_level_tilings.h"
#include "sim/high_level/scratch.h"
#include "sim/vector_transpose.h"

namespace AscendC {

struct PadParams {
  PadParams() = default;
  PadParams(sim::Narrow16 left, sim::Narrow16 right, int32_t value)
      : leftPad(left), rightPad(right), padValue(value) {}

  sim::Field16 leftPad{0};
  sim::Field16 rightPad{0};
  int32_t padValue = 0;
};

// These chips take columns off the right only.
struct UnPadParams {
  UnPadParams() = default;
  UnPadParams(sim::Narrow16 left, sim::Narrow16 right) : leftPad(left), rightPad(right) {}

  sim::Field16 leftPad{0};
  sim::Field16 rightPad{0};
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

void transpose_by_tiling(const Call& call, const Local& target, const Local& source,
                         const Scratch& scratch, AscendC::TransposeType type,
                         const ConfusionTransposeTiling& tiling);
// `filler` is the bits of an element.
void pad_rows(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
              const Count& left_pad, const Count& right_pad, uint64_t filler,
              const PadTiling& tiling);
void unpad_rows(const Call& call, const Local& target, const Local& source, const Count& right_pad,
                const UnPadTiling& tiling);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_TRANSPOSE(Name, scratch, ...)                                                \
  template <class T>                                                                              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, __VA_ARGS__ TransposeType type, \
            COMM_OPS_LAX_CONST ConfusionTransposeTiling& tiling, sim::Site site = sim::Site()) {  \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kTypes16And32);                                            \
    sim::transpose_by_tiling({#Name, site}, dst, src, scratch, type, tiling);                     \
  }

#define COMM_OPS_SIM_REARRANGING_CALLS(scratch, ...)                                             \
  COMM_OPS_SIM_TRANSPOSE(Transpose, scratch, __VA_ARGS__)                                        \
  COMM_OPS_SIM_TRANSPOSE(ConfusionTranspose, scratch, __VA_ARGS__)                               \
  template <class T>                                                                             \
  void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                 \
           COMM_OPS_LAX_CONST PadParams& padding,                                                \
           __VA_ARGS__ COMM_OPS_LAX_CONST PadTiling& tiling, sim::Site site = sim::Site()) {     \
    COMM_OPS_SIM_REQUIRE(Pad, T, sim::kTypes16And32);                                            \
    sim::pad_rows({"Pad", site}, dst, src, scratch, padding.leftPad, padding.rightPad,           \
                  sim::bits_of(T(padding.padValue)), tiling);                                    \
  }                                                                                              \
  template <class T>                                                                             \
  void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src,                               \
             COMM_OPS_LAX_CONST UnPadParams& padding,                                            \
             __VA_ARGS__ COMM_OPS_LAX_CONST UnPadTiling& tiling, sim::Site site = sim::Site()) { \
    COMM_OPS_SIM_REQUIRE(UnPad, T, sim::kTypes16And32);                                          \
    static_cast<void>(scratch);                                                                  \
    sim::unpad_rows({"UnPad", site}, dst, src, padding.rightPad, tiling);                        \
  }
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_REARRANGING_CALLS)
#undef COMM_OPS_SIM_REARRANGING_CALLS
#undef COMM_OPS_SIM_TRANSPOSE

}  // namespace AscendC
