#pragma once

#include "opdev/common_types.h"

namespace op {

using ge::GetPrimaryFormat;
using ge::GetSubFormat;
inline Format GetPrimaryFormat(Format format) {
  return static_cast<Format>(ge::GetPrimaryFormat(format));
}
inline Format ToOpFormat(aclFormat format) { return static_cast<Format>(format); }
inline aclFormat ToAclFormat(Format format) { return static_cast<aclFormat>(format); }

// Whether elements are padded or rearranged, and not simply in the order of the shape.
bool IsPrivateFormat(Format format);

}  // namespace op
