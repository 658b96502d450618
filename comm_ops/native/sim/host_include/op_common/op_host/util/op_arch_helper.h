// Adds an OpDef's configuration for each SoC of an architecture that the simulator has.
#pragma once

#include "op_common/op_host/util/op_const_def.h"
#include "register/op_def_registry.h"

namespace opbase {

struct ArchConfigHelper {
  static void AddConfigByArch(ops::OpAICoreDef& core, NpuArch arch,
                              const ops::OpAICoreConfig& config = ops::OpAICoreConfig()) {
    if (arch == NpuArch::DAV_2201)
      core.AddConfig("ascend910b", config).AddConfig("ascend910_93", config);
    if (arch == NpuArch::DAV_3510) core.AddConfig("ascend950", config);
  }
};

}  // namespace opbase
