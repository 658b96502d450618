// A checkout of ops-transformer has this header, and its include folders come after ours. These are
// the helpers that an operator which was copied out of one takes from it.
#pragma once

#if __has_include_next("tiling_base/tiling_util.h")
#include_next "tiling_base/tiling_util.h"
#else
#include "op_common/op_host/tiling_base_util.h"

namespace Ops::Transformer::OpTiling {

using Base::EnsureNotScalar;
using Base::IsRegbaseSocVersion;

}  // namespace Ops::Transformer::OpTiling
#endif
