// The helpers that operators from an ops-transformer checkout take from this header of theirs.
#pragma once

#include "register/op_impl_registry.h"

namespace Ops::Transformer::OpTiling {

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
  static const gert::Shape kOneElement{1};
  return shape.IsScalar() ? kOneElement : shape;
}

template <typename Context>
bool IsRegbaseSocVersion(const Context* context) {
  return context->GetPlatformInfo()->arch == NpuArch::DAV_3510;
}

}  // namespace Ops::Transformer::OpTiling
