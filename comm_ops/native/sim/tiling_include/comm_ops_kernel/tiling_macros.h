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

// Lets a member that is an array be copied too.
template <typename Member>
struct TilingPart {
  Member value;
};

}  // namespace comm_ops::sim

#define GET_TILING_DATA_WITH_STRUCT(type, name, address) \
  [[maybe_unused]] type name = ::comm_ops::sim::read_tiling<type>(address);
#define GET_TILING_DATA(name, address) \
  GET_TILING_DATA_WITH_STRUCT(COMM_OPS_TILING_TYPE, name, address)
#define GET_TILING_DATA_MEMBER(type, member, name, address)                          \
  auto name##_copy = ::comm_ops::sim::read_tiling<                                   \
      ::comm_ops::sim::TilingPart<decltype(static_cast<type*>(nullptr)->member)>>(   \
      reinterpret_cast<const uint8_t*>(address) + __builtin_offsetof(type, member)); \
  [[maybe_unused]] auto& name = name##_copy.value;

// These leave the data in GM, where the kernel reads it through a plain pointer.
#define __tiling_data_ptr__ const
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, address) \
  [[maybe_unused]] const type* name = (const type*)(address);
#define COPY_TILING_WITH_STRUCT(type, source, name) \
  const type name##_copy = *(const type*)(source);  \
  [[maybe_unused]] const type* name = &name##_copy;
#define COPY_TILING_WITH_ARRAY(type, count, source, name)                              \
  const auto name##_copy = *(const ::comm_ops::sim::TilingPart<type[count]>*)(source); \
  [[maybe_unused]] const type(*name)[count] = &name##_copy.value;

#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))

// The build has read these from the source.
#define REGISTER_TILING_DEFAULT(...)
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define KERNEL_TASK_TYPE(key, type)
