#include "tiling/high_level/tiling_classes.h"

#define COPY(name) set_##name(plain.name);
#define COPY_TYPED(type, name) COPY(name)
#define ASSIGN(Name) \
  void optiling::Name::Assign(const Plain& plain) { COMM_OPS_FIELDS_OF_##Name(COPY, COPY_TYPED) }
COMM_OPS_HIGH_LEVEL_TILINGS(ASSIGN)
#undef ASSIGN
#undef COPY_TYPED
#undef COPY
