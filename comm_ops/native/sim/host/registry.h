#pragma once

#include <map>
#include <string>

#include "comm_ops_host/entry.h"
#include "register/op_def.h"

namespace comm_ops::host {

struct Registry {
  std::map<std::string, OpDefFactory> definitions;
  std::map<std::string, TilingFunctions> tiling_functions;
  std::map<std::string, TilingDefFactory> tiling_classes;
  // By operator and then by SoC.
  std::map<std::string, std::map<std::string, ops::OpAICoreConfig (*)()>> configs;
  const Package* package = nullptr;

  // From IMPL_OP_OPTILING, or else from the OpDef's SetTiling.
  TilingFunctions TilingOf(const ops::OpDef& definition) const;
};

}  // namespace comm_ops::host
