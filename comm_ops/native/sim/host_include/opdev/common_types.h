// What hand-written op_api code may ask of an aclTensor.
#pragma once

// CANN's header brings these in, and operators rely on that.
#include <cstring>
#include <map>
#include <vector>

#include "comm_ops/tensor.h"
#include "exe_graph/runtime/shape.h"
#include "graph/utils/type_utils.h"

namespace op {

using DataType = ge::DataType;
using Format = ge::Format;
using Shape = gert::Shape;
// CANN's keeps its first N elements inline, which changes only its speed.
template <typename T, size_t N = 8>
using FVector = std::vector<T>;
constexpr size_t MAX_DIM_NUM = Shape::kMaxDimNum;
using Strides = FVector<int64_t>;
using ShapeVector = FVector<int64_t>;

inline Shape ShapeOf(const comm_ops::Dims& dims) {
  Shape shape;
  for (int64_t size : dims) shape.AppendDim(size);
  return shape;
}

ge::AscendString ToString(const Shape& shape);
inline ge::AscendString ToString(DataType type) {
  return ge::TypeUtils::DataTypeToAscendString(type);
}
inline ge::AscendString ToString(Format format) {
  return ge::TypeUtils::FormatToAscendString(format);
}

}  // namespace op

// ACL and the graph engine number types and formats alike.
struct aclTensor : comm_ops::Tensor {
  op::Shape GetViewShape() const { return op::ShapeOf(shape); }
  op::Shape GetOriginalShape() const { return GetStorageShape(); }
  op::Shape GetStorageShape() const { return op::ShapeOf(storage_shape); }
  op::Strides GetViewStrides() const { return {strides.begin(), strides.end()}; }
  int64_t GetViewOffset() const { return offset; }
  op::DataType GetDataType() const { return static_cast<op::DataType>(dtype); }
  op::Format GetViewFormat() const { return static_cast<op::Format>(format); }
  op::Format GetStorageFormat() const { return GetViewFormat(); }
  op::Format GetOriginalFormat() const { return GetViewFormat(); }
  void* GetData() const { return data(); }
  int64_t Size() const { return elements(); }
  int64_t Numel() const { return elements(); }
  bool IsEmpty() const { return elements() == 0; }
  ge::AscendString ToString() const {
    return (std::string(comm_ops::dtype_name(dtype)) + " " + comm_ops::to_string(shape)).c_str();
  }
};

struct aclIntArray : comm_ops::IntArray {
  uint64_t Size() const { return values.size(); }
  const int64_t* GetData() const { return values.data(); }
  int64_t operator[](uint64_t index) const { return values[index]; }
};

struct aclFloatArray : comm_ops::FloatArray {
  uint64_t Size() const { return values.size(); }
  const float* GetData() const { return values.data(); }
  float operator[](uint64_t index) const { return values[index]; }
};

struct aclBoolArray : comm_ops::BoolArray {
  uint64_t Size() const { return values.size(); }
  bool operator[](uint64_t index) const { return values[index] != 0; }
};

struct aclTensorList : comm_ops::TensorList {
  uint64_t Size() const { return values.size(); }
  const aclTensor* const* GetData() const { return values.data(); }
  const aclTensor* operator[](uint64_t index) const { return values[index]; }
};

namespace op {

inline bool IsContiguous(const aclTensor* tensor) { return tensor->is_contiguous(); }

}  // namespace op
