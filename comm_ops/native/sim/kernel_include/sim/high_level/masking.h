// Calls that follow a mask of bytes or bits: Select and DropOut.
#pragma once

#include "sim/high_level/scratch.h"

namespace AscendC {

struct DropOutShapeInfo {
  uint32_t firstAxis = 0;
  uint32_t srcLastAxis = 0;
  uint32_t maskLastAxis = 0;
};
using SelectWithBytesMaskShapeInfo = DropOutShapeInfo;

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct MaskedCall {
  Call call;
  Scratch scratch;
  Local target;
  Local source;
  Local mask;
  AscendC::DropOutShapeInfo shape;
};

// Where the mask is set, or else where it is not, `scalar` replaces the source.
void select_by_bytes(const MaskedCall& what, uint32_t count, float scalar, bool replaces_where_set,
                     bool reuses_mask);
// A `mode` of 0 is worked out from the shape.
void drop_out(const MaskedCall& what, float kept_share, uint32_t mode, bool is_prepared);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_SELECT(Name, first, second, replaces_where_set)                             \
  template <class T, class U, bool kReusesMask = true>                                           \
  void Name(const LocalTensor<T>& dst, first, second, const LocalTensor<U>& mask,                \
            const LocalTensor<uint8_t>& scratch, const SelectWithBytesMaskShapeInfo& shape,      \
            sim::Site site = sim::Site()) {                                                      \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                           \
    sim::select_by_bytes({{#Name, site}, scratch, dst, src, mask, shape}, src.GetSize(), scalar, \
                         replaces_where_set, kReusesMask);                                       \
  }
COMM_OPS_SIM_SELECT(Select, const LocalTensor<T>& src, sim::Same<T> scalar, true)
COMM_OPS_SIM_SELECT(Select, sim::Same<T> scalar, const LocalTensor<T>& src, false)
COMM_OPS_SIM_SELECT(SelectWithBytesMask, const LocalTensor<T>& src, sim::Same<T> scalar, true)
COMM_OPS_SIM_SELECT(SelectWithBytesMask, sim::Same<T> scalar, const LocalTensor<T>& src, false)
#undef COMM_OPS_SIM_SELECT

#define COMM_OPS_SIM_DROP_OUT(scratch, ...)                                             \
  template <class T, bool kPrepared = false, uint32_t kMode = 0>                        \
  void DropOut(const LocalTensor<T>& dst, const LocalTensor<T>& src,                    \
               const LocalTensor<uint8_t>& mask, __VA_ARGS__ float keepProb,            \
               const DropOutShapeInfo& shape, sim::Site site = sim::Site()) {           \
    COMM_OPS_SIM_REQUIRE(DropOut, T, sim::kHalfAndFloat);                               \
    static_assert(kMode <= 4, "DropOut has modes 0 to 4");                              \
    sim::drop_out({{"DropOut", site}, scratch, dst, src, mask, shape}, keepProb, kMode, \
                  kPrepared);                                                           \
  }
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_DROP_OUT)
#undef COMM_OPS_SIM_DROP_OUT

}  // namespace AscendC
