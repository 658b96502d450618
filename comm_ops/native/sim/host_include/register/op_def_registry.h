#pragma once

#include "register/op_def.h"
#include "tiling/platform/platform_ascendc.h"

namespace comm_ops::host {

bool RegisterConfig(Registry* registry, const char* op_type, const char* soc,
                    ops::OpAICoreConfig (*make)());
ops::OpDef WithRegisteredConfigs(const Registry* registry, ops::OpDef definition);

}  // namespace comm_ops::host

#define OP_ADD(op_type, ...)                                                                     \
  [[maybe_unused]] static const bool comm_ops_added_##op_type = ::comm_ops::host::RegisterOpDef( \
      ::comm_ops::host::LibraryRegistry(), #op_type, []() -> const ::ops::OpDef& {               \
        static const ::ops::OpDef comm_ops_definition = ::comm_ops::host::WithRegisteredConfigs( \
            ::comm_ops::host::LibraryRegistry(), op_type(#op_type));                             \
        return comm_ops_definition;                                                              \
      })

#define REGISTER_OP_AICORE_CONFIG(op_type, soc, ...)                                        \
  [[maybe_unused]] static const bool COMM_OPS_UNIQUE(comm_ops_config_) =                    \
      ::comm_ops::host::RegisterConfig(::comm_ops::host::LibraryRegistry(), #op_type, #soc, \
                                       __VA_ARGS__)
