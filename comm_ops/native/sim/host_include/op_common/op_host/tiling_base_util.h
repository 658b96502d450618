#pragma once

#include "register/op_impl_registry.h"

namespace Ops::Base {

// Whether vector instructions work on registers, as from ascend950 on.
inline bool IsRegbaseSocVersion(const gert::TilingContext* context) {
  return context->GetPlatformInfo()->arch == NpuArch::DAV_3510;
}
inline bool IsRegbaseSocVersion(const gert::TilingParseContext* context) {
  return context->GetPlatformInfo()->arch == NpuArch::DAV_3510;
}

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
  static const gert::Shape kOneElement{1};
  return shape.IsScalar() ? kOneElement : shape;
}

}  // namespace Ops::Base
