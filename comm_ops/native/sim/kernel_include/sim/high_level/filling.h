// Calls that fill a tensor from a smaller one or from a rule: Broadcast and Arange.
#pragma once

#include "sim/high_level/scratch.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

void broadcast(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
               int rank, int axis, const uint32_t* target_shape, const uint32_t* source_shape);
// `first` and `step` are the bits of elements.
void fill_with_steps(const Call& call, const Local& target, uint64_t first, uint64_t step,
                     int32_t count);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_BROADCAST(Name)                                                        \
  template <class T, int32_t kRank, int32_t kAxis, bool kReusesSource = false>              \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape, \
            const uint32_t* srcShape, const sim::NamedScratch& scratch = {},                \
            sim::Site site = sim::Site()) {                                                 \
    static_assert(kRank == 1 || kRank == 2, #Name " takes one or two dimensions");          \
    sim::broadcast({#Name, site}, dst, src, scratch, kRank, kAxis, dstShape, srcShape);     \
  }
COMM_OPS_SIM_BROADCAST(Broadcast)
COMM_OPS_SIM_BROADCAST(BroadCast)
#undef COMM_OPS_SIM_BROADCAST

#define COMM_OPS_SIM_ARANGE(Name)                                                             \
  template <class T>                                                                          \
  void Name(const LocalTensor<T>& dst, sim::Same<T> first, sim::Same<T> step, int32_t count,  \
            sim::Site site = sim::Site()) {                                                   \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kArithmeticTypes, sim::kTypes<int8_t, int64_t>);       \
    sim::fill_with_steps({#Name, site}, dst, sim::bits_of(first), sim::bits_of(step), count); \
  }
COMM_OPS_SIM_ARANGE(Arange)
COMM_OPS_SIM_ARANGE(ArithProgression)
#undef COMM_OPS_SIM_ARANGE

}  // namespace AscendC
