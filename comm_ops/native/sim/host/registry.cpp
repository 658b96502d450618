#include "host/registry.h"

namespace comm_ops::host {

Registry* NewRegistry() { return new Registry; }

bool RegisterOpDef(Registry* registry, const char* op_type, OpDefFactory get) {
  return registry->definitions.emplace(op_type, get).second;
}

bool RegisterTilingDef(Registry* registry, const char* name, TilingDefFactory get) {
  return registry->tiling_classes.emplace(name, get).second;
}

bool RegisterPackage(Registry* registry, const Package* package) {
  registry->package = package;
  return true;
}

TilingFunctions& TilingFunctionsOf(Registry* registry, const char* op_type) {
  return registry->tiling_functions[op_type];
}

TilingFunctions Registry::TilingOf(const ops::OpDef& definition) const {
  const auto found = tiling_functions.find(definition.op_type);
  TilingFunctions functions = found == tiling_functions.end() ? TilingFunctions{} : found->second;
  if (functions.tiling == nullptr) functions.tiling = definition.ai_core.tiling;
  return functions;
}

}  // namespace comm_ops::host
