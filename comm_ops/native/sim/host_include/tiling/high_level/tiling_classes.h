// The host's classes for the tiling structures of the high-level APIs.
#pragma once

#include <type_traits>

#include "kernel_tiling/high_level_tilings.h"
#include "register/tilingdata_base.h"

namespace optiling {

#define COMM_OPS_PLAIN_FIELD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
// clang-format off
#define COMM_OPS_CLASS(Name)                                              \
  BEGIN_TILING_DATA_DEF(Name)                                             \
  COMM_OPS_FIELDS_OF_##Name(COMM_OPS_PLAIN_FIELD, TILING_DATA_FIELD_DEF)  \
 public:                                                                  \
  using Plain = ::AscendC::tiling::Name;                                  \
  void Assign(const Plain& plain);                                        \
  END_TILING_DATA_DEF
// clang-format on
COMM_OPS_HIGH_LEVEL_TILINGS(COMM_OPS_CLASS)
#undef COMM_OPS_CLASS
#undef COMM_OPS_PLAIN_FIELD

}  // namespace optiling

namespace comm_ops::host {

// A tiling function's result, which goes to a plain structure or to the class of the same name.
template <class Plain>
class Filled {
 public:
  Filled(Plain& plain)
      : target_(&plain),
        assign_([](void* target, const Plain& value) { *static_cast<Plain*>(target) = value; }) {}
  template <class Class, std::enable_if_t<std::is_same_v<typename Class::Plain, Plain>, int> = 0>
  Filled(Class& object)
      : target_(&object), assign_([](void* target, const Plain& value) {
          static_cast<Class*>(target)->Assign(value);
        }) {}

  void Set(const Plain& value) const { assign_(target_, value); }

 private:
  void* target_;
  void (*assign_)(void*, const Plain&);
};

}  // namespace comm_ops::host
