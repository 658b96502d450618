// Where OP_ADD, IMPL_OP and REGISTER_TILING_DATA_CLASS leave what they register.
#pragma once

#include <cstddef>

namespace fe {
class PlatFormInfos;
}
namespace ops {
class OpDef;
}
namespace optiling {
class TilingDef;
}

namespace comm_ops::host {

struct Registry;
// Each returns an object that lives as long as the process.
using OpDefFactory = const ops::OpDef& (*)();
using TilingDefFactory = const optiling::TilingDef& (*)();

Registry* NewRegistry();
bool RegisterOpDef(Registry* registry, const char* op_type, OpDefFactory get);
bool RegisterTilingDef(Registry* registry, const char* name, TilingDefFactory get);

// Hidden, so each library has its own: two packages may define the same operator.
__attribute__((visibility("hidden"))) inline Registry* LibraryRegistry() {
  static Registry* const registry = NewRegistry();
  return registry;
}

// The model that the runtime asks for, of the family that the library was built for.
fe::PlatFormInfos ChipOf(const Registry* registry);

// Writes the registered OpDefs and tiling classes as JSON, for the build. Returns an exit status.
int WriteRegistry(const Registry* registry, const char* path);

}  // namespace comm_ops::host

#define COMM_OPS_JOIN_TOKENS(a, b) a##b
#define COMM_OPS_JOIN(a, b) COMM_OPS_JOIN_TOKENS(a, b)
#define COMM_OPS_UNIQUE(prefix) COMM_OPS_JOIN(prefix, __COUNTER__)
