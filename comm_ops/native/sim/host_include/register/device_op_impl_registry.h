// Registers a tiling function for graph mode to run on the device. An aclnn call tiles on the
// host, with the function of IMPL_OP_OPTILING or the OpDef.
#pragma once

#include "register/op_impl_registry.h"

namespace optiling {

using SinkTilingFunc = std::function<ge::graphStatus(gert::TilingContext*)>;

class DeviceOpImplRegister {
 public:
  DeviceOpImplRegister(const char* /*op_type*/) {}
  DeviceOpImplRegister& Tiling(SinkTilingFunc) { return *this; }
};

}  // namespace optiling

#define DEVICE_IMPL_OP_OPTILING(op_type)                                                     \
  [[maybe_unused]] static ::optiling::DeviceOpImplRegister COMM_OPS_UNIQUE(comm_ops_impl_) = \
      ::optiling::DeviceOpImplRegister(#op_type)
