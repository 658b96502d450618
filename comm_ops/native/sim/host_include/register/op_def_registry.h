#pragma once

#include "register/op_def.h"
#include "tiling/platform/platform_ascendc.h"

#define OP_ADD(op_type, ...)                                                                     \
  [[maybe_unused]] static const bool comm_ops_added_##op_type = ::comm_ops::host::RegisterOpDef( \
      ::comm_ops::host::LibraryRegistry(), #op_type, []() -> const ::ops::OpDef& {               \
        static const op_type comm_ops_definition(#op_type);                                      \
        return comm_ops_definition;                                                              \
      })
