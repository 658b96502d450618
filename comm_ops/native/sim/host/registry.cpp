#include "host/registry.h"

#include "register/op_def_registry.h"

namespace comm_ops::host {

Registry* NewRegistry() { return new Registry; }

bool RegisterOpDef(Registry* registry, const char* op_type, OpDefFactory get) {
  return registry->definitions.emplace(op_type, get).second;
}

bool RegisterConfig(Registry* registry, const char* op_type, const char* soc,
                    ops::OpAICoreConfig (*make)()) {
  registry->configs[op_type][soc] = make;
  return true;
}

ops::OpDef WithRegisteredConfigs(const Registry* registry, ops::OpDef definition) {
  const auto found = registry->configs.find(definition.op_type);
  if (found == registry->configs.end()) return definition;
  for (const auto& [soc, make] : found->second) definition.AICore().AddConfig(soc.c_str(), make());
  return definition;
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
