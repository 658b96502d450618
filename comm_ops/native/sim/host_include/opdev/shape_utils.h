#pragma once

#include "opdev/data_type_utils.h"

namespace op {

void ToShape(const int64_t* sizes, uint64_t count, Shape& shape);
inline void ToShape(const ShapeVector& sizes, Shape& shape) {
  ToShape(sizes.data(), sizes.size(), shape);
}
inline ShapeVector ToShapeVector(const Shape& shape) {
  return {&shape[0], &shape[0] + shape.GetDimNum()};
}
ge::AscendString ToString(const Strides& strides);

// False if the shapes do not go together.
bool BroadcastInferShape(const Shape& first, const Shape& second, Shape& result);
inline bool CheckBroadcastShape(const Shape& first, const Shape& second) {
  Shape result;
  return BroadcastInferShape(first, second, result);
}

}  // namespace op
