// What hand-written op_api code may ask of an aclTensor.
#pragma once

#include "aclnn/opdev/fp16_t.h"
#include "comm_ops/tensor.h"
#include "comm_ops_host/standard_library.h"
#include "exe_graph/runtime/tensor.h"
#include "graph/utils/type_utils.h"
#include "opdev/bfloat16.h"

namespace comm_ops::host {
long double ValueOf(const Scalar& scalar);
}

// CANN's is in acl_meta.h. Ours is a C header for programs too, where the name could clash.
constexpr aclnnStatus OK = 0;

namespace op {

using DataType = ge::DataType;
using Format = ge::Format;
using Shape = gert::Shape;
using Tensor = gert::Tensor;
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

// Throws Error for more axes than an aclTensor can have.
comm_ops::Dims DimsOf(const int64_t* values, size_t count);
void ToContiguousStrides(const Shape& shape, Strides& strides);

// A value out of an integer's range wraps.
template <typename Number>
Number NumberAs(long double value) {
  if constexpr (std::is_integral_v<Number> && !std::is_same_v<Number, bool>) {
    return static_cast<Number>(static_cast<__int128_t>(value));
  } else {
    return Number(value);
  }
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
  // CANN returns references. A const value lets `auto&` bind to it too.
  const op::Shape GetViewShape() const { return op::ShapeOf(shape); }
  const op::Shape GetOriginalShape() const { return GetStorageShape(); }
  const op::Shape GetStorageShape() const { return op::ShapeOf(storage_shape); }
  const op::Strides GetViewStrides() const { return {strides.begin(), strides.end()}; }
  int64_t GetViewOffset() const { return offset; }
  op::DataType GetDataType() const { return static_cast<op::DataType>(dtype); }
  op::Format GetViewFormat() const { return static_cast<op::Format>(format); }
  op::Format GetStorageFormat() const { return GetViewFormat(); }
  op::Format GetOriginalFormat() const { return GetViewFormat(); }
  void* GetData() const { return data(); }
  void* GetStorageAddr() const { return storage; }
  // A description of the storage. Changing it does not change the aclTensor.
  op::Tensor* GetTensor() const;
  int64_t Size() const { return elements(); }
  int64_t Numel() const { return elements(); }
  bool IsEmpty() const { return elements() == 0; }
  ge::AscendString ToString() const {
    return (std::string(comm_ops::dtype_name(dtype)) + " " + comm_ops::to_string(shape)).c_str();
  }

  // The view becomes contiguous.
  void SetViewShape(const op::Shape& view);
  void SetViewStrides(const op::Strides& steps) {
    strides = op::DimsOf(steps.data(), steps.size());
  }
  void SetStorageShape(const op::Shape& sizes) const {
    const_cast<aclTensor*>(this)->storage_shape = op::DimsOf(&sizes[0], sizes.GetDimNum());
  }
  void SetDataType(op::DataType type) { dtype = static_cast<aclDataType>(type); }
  void SetStorageFormat(op::Format stored) { format = static_cast<aclFormat>(stored); }
  // Only l0op calls tell these from the storage's. They have no definition, as aclOpExecutor's.
  void SetOriginalShape(const op::Shape& original) const;
  void SetOriginalFormat(op::Format original);
  void SetViewFormat(op::Format view);
};

struct aclScalar : comm_ops::Scalar {
  const void* GetData() const { return bytes; }
  uint64_t Size() const { return aclDataTypeSize(dtype); }
  op::DataType GetDataType() const { return static_cast<op::DataType>(dtype); }
#define COMM_OPS_GETTER(name, Number) \
  Number To##name() const { return op::NumberAs<Number>(comm_ops::host::ValueOf(*this)); }
  COMM_OPS_GETTER(Bool, bool)
  COMM_OPS_GETTER(Int8, int8_t)
  COMM_OPS_GETTER(Int16, int16_t)
  COMM_OPS_GETTER(Int32, int32_t)
  COMM_OPS_GETTER(Int64, int64_t)
  COMM_OPS_GETTER(Uint8, uint8_t)
  COMM_OPS_GETTER(Uint16, uint16_t)
  COMM_OPS_GETTER(Uint32, uint32_t)
  COMM_OPS_GETTER(Uint64, uint64_t)
  COMM_OPS_GETTER(Fp16, op::fp16_t)
  COMM_OPS_GETTER(Bf16, op::bfloat16)
  COMM_OPS_GETTER(Float, float)
  COMM_OPS_GETTER(Double, double)
#undef COMM_OPS_GETTER
};

struct aclScalarList : comm_ops::ScalarList {
  uint64_t Size() const { return values.size(); }
  const aclScalar* const* GetData() const { return values.data(); }
  const aclScalar* operator[](uint64_t index) const { return values[index]; }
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
  const bool* GetData() const { return reinterpret_cast<const bool*>(values.data()); }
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
