// The helpers that operators from an ops-transformer checkout take from this header of theirs.
#pragma once

#include "op_common/op_host/tiling_base_util.h"

namespace Ops::Transformer::OpTiling {

using Base::EnsureNotScalar;
using Base::IsRegbaseSocVersion;

}  // namespace Ops::Transformer::OpTiling
