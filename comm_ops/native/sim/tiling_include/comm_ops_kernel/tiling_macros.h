// The macros that CANN's build generates for a kernel. The generated unit that includes this
// defines TILING_KEY_VAR, and COMM_OPS_TILING_TYPE if the operator has tiling data.
#pragma once

#include "sim/hooks.h"

namespace comm_ops::sim {

template <typename Tiling>
Tiling read_tiling(const void* address, Site site = Site()) {
  Tiling tiling{};
  if (announce_access({"GET_TILING_DATA", site}, Pipe::kS, AccessKind::kRead,
                      {address, sizeof(Tiling)})) {
    __builtin_memcpy(static_cast<void*>(&tiling), address, sizeof(Tiling));
  }
  return tiling;
}

}  // namespace comm_ops::sim

#define GET_TILING_DATA_WITH_STRUCT(type, name, address) \
  [[maybe_unused]] type name = ::comm_ops::sim::read_tiling<type>(address);
#define GET_TILING_DATA(name, address) \
  GET_TILING_DATA_WITH_STRUCT(COMM_OPS_TILING_TYPE, name, address)
#define GET_TILING_DATA_MEMBER(type, member, name, address) \
  GET_TILING_DATA_WITH_STRUCT(type, name##_owner, address)  \
  auto& name = name##_owner.member;

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

// The build has read these from the source.
#define REGISTER_TILING_DEFAULT(...)
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define KERNEL_TASK_TYPE(key, type)
