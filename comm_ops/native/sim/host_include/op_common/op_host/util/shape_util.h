// Axes, and the shapes that graph mode does not know yet.
#pragma once

#include "op_common/log/log.h"

namespace Ops::Base {

// A negative axis counts from the end. A scalar has only axis 0.
template <typename Count, typename Axis>
bool CheckAxisBounds(Count dimensions, Axis axis) {
  const auto count = static_cast<int64_t>(dimensions), index = static_cast<int64_t>(axis);
  return index == 0 || (-count <= index && index < count);
}

inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownRank(const gert::Shape& shape) {
  return shape == gert::Shape{ge::UNKNOWN_DIM_NUM};
}

inline void SetUnknownShape(int64_t dimensions, gert::Shape& shape) {
  if (dimensions < 0) return;
  shape.SetScalar();
  while (dimensions-- > 0) shape.AppendDim(ge::UNKNOWN_DIM);
}
inline bool IsUnknownShape(const gert::Shape& shape) {
  return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) != 0;
}

}  // namespace Ops::Base
