// What stands behind aclTensor and the other aclnn argument handles.
//
// The handle types stay incomplete here. An aclTensor* points at a Tensor, so the simulator's host
// headers can define `struct aclTensor : comm_ops::Tensor` with the vendor's methods and no data.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "comm_ops/error.h"

namespace comm_ops {

// Sizes or strides, held inline so that stage one allocates nothing for them.
struct Dims {
  static constexpr size_t kCapacity = 12;

  size_t count = 0;
  int64_t values[kCapacity] = {};

  size_t size() const { return count; }
  int64_t operator[](size_t axis) const { return values[axis]; }
  const int64_t* begin() const { return values; }
  const int64_t* end() const { return values + count; }
  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const Dims& other) const { return !(*this == other); }
};

// 0 for a value that names no type.
COMM_OPS_API uint64_t element_bits(aclDataType dtype);

struct Tensor {
  Dims shape;
  Dims strides;
  Dims storage_shape;
  int64_t offset = 0;
  aclDataType dtype = ACL_DT_UNDEFINED;
  aclFormat format = ACL_FORMAT_ND;
  void* storage = nullptr;

  int64_t elements() const {
    int64_t product = 1;
    for (int64_t size : shape) product *= size;
    return product;
  }
  // Of so many adjacent elements, rounded up.
  uint64_t bytes_of(uint64_t count) const {
    const uint64_t bits = element_bits(dtype);
    return bits < 8 ? (count * bits + 7) / 8 : count * (bits / 8);
  }
  uint64_t bytes() const { return bytes_of(elements()); }
  // The view's first element.
  void* data() const { return static_cast<char*>(storage) + bytes_of(offset); }

  bool is_contiguous() const {
    if (elements() == 0) return true;
    int64_t expected = 1;
    for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
      if (shape[axis] != 1 && strides[axis] != expected) return false;
    }
    return true;
  }
};

struct Scalar {
  aclDataType dtype;
  alignas(16) unsigned char bytes[16];
};

template <class Value>
struct Array {
  std::vector<Value> values;
};
using IntArray = Array<int64_t>;
using FloatArray = Array<float>;
using BoolArray = Array<uint8_t>;
using TensorList = Array<const aclTensor*>;
using ScalarList = Array<const aclScalar*>;

// A null handle gives a null pointer.
inline const Tensor* unwrap(const aclTensor* handle) {
  return reinterpret_cast<const Tensor*>(handle);
}
inline const Scalar* unwrap(const aclScalar* handle) {
  return reinterpret_cast<const Scalar*>(handle);
}
inline const IntArray* unwrap(const aclIntArray* handle) {
  return reinterpret_cast<const IntArray*>(handle);
}
inline const FloatArray* unwrap(const aclFloatArray* handle) {
  return reinterpret_cast<const FloatArray*>(handle);
}
inline const BoolArray* unwrap(const aclBoolArray* handle) {
  return reinterpret_cast<const BoolArray*>(handle);
}
inline const TensorList* unwrap(const aclTensorList* handle) {
  return reinterpret_cast<const TensorList*>(handle);
}
inline const ScalarList* unwrap(const aclScalarList* handle) {
  return reinterpret_cast<const ScalarList*>(handle);
}

// "float16", as numpy and torch spell it.
COMM_OPS_API const char* dtype_name(aclDataType dtype);
// "240x256", or "scalar" for no dimensions.
COMM_OPS_API std::string to_string(const Dims& shape);

}  // namespace comm_ops
