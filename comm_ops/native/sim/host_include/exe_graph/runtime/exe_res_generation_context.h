// The contexts in which graph mode asks whether an operator supports a node, and plans its tasks.
// Nothing makes one here, so functions that take them are compiled and never called.
#pragma once

#include "exe_graph/runtime/tiling_context.h"

namespace gert {

class OpCheckContext : public TilingContext {};
class ExeResGenerationContext : public TilingContext {};

}  // namespace gert
