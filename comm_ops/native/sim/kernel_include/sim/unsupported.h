// Parts of Ascend C that the simulator lacks on purpose. Using one is a build error that names it.
#pragma once

#include "sim/language.h"

namespace AscendC {

#define COMM_OPS_SIM_CUBE_INSTRUCTION(Name)                                         \
  template <class... Explicit, class... Arguments>                                  \
  void Name(const Arguments&...) {                                                  \
    static_assert(sim::kNever<Arguments...>, #Name                                  \
                  " is a low-level Cube instruction, which the simulator does not " \
                  "support; use the Matmul API");                                   \
  }
COMM_OPS_SIM_CUBE_INSTRUCTION(Mmad)
COMM_OPS_SIM_CUBE_INSTRUCTION(MmadWithSparse)
COMM_OPS_SIM_CUBE_INSTRUCTION(Fixpipe)
COMM_OPS_SIM_CUBE_INSTRUCTION(Gemm)
COMM_OPS_SIM_CUBE_INSTRUCTION(Conv2D)
#undef COMM_OPS_SIM_CUBE_INSTRUCTION

}  // namespace AscendC
