// DumpTensor for plain pointers. The name tells the memory, since g++ has no address spaces.
#pragma once

#include "kernel_operator.h"
#include "sim/cube_load_intrinsics.h"

#define COMM_OPS_SIM_DUMP(name, view)                                                    \
  template <class T>                                                                     \
  void name(T* data, uint32_t label, uint32_t count,                                     \
            comm_ops::sim::Site site = comm_ops::sim::Site()) {                          \
    using comm_ops::sim::Space;                                                          \
    comm_ops::sim::dump_tensor({#name, site}, comm_ops::sim::view, label, count, count); \
  }
COMM_OPS_SIM_DUMP(asc_dump_gm, view_in(Space::kGm, data))
COMM_OPS_SIM_DUMP(asc_dump_ubuf, view_of(data))
COMM_OPS_SIM_DUMP(asc_dump_l1buf, view_in(Space::kL1, data))
COMM_OPS_SIM_DUMP(asc_dump_cbuf, view_in(Space::kL0c, data))
#undef COMM_OPS_SIM_DUMP
