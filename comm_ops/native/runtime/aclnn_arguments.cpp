// Data types, and the tensors, scalars and arrays that aclnn operators take.
#include <cinttypes>
#include <cstring>
#include <memory>

#include "comm_ops/float16.h"
#include "comm_ops/tensor.h"
#include "text.h"

namespace comm_ops {
namespace {

struct TypeFacts {
  const char* name;
  size_t bytes;
};

TypeFacts facts(aclDataType dtype) {
  switch (dtype) {
    case ACL_FLOAT:
      return {"float32", 4};
    case ACL_FLOAT16:
      return {"float16", 2};
    case ACL_BF16:
      return {"bfloat16", 2};
    case ACL_DOUBLE:
      return {"float64", 8};
    case ACL_INT4:
      return {"int4", 1};
    case ACL_INT8:
      return {"int8", 1};
    case ACL_INT16:
      return {"int16", 2};
    case ACL_INT32:
      return {"int32", 4};
    case ACL_INT64:
      return {"int64", 8};
    case ACL_UINT8:
      return {"uint8", 1};
    case ACL_UINT16:
      return {"uint16", 2};
    case ACL_UINT32:
      return {"uint32", 4};
    case ACL_UINT64:
      return {"uint64", 8};
    case ACL_BOOL:
      return {"bool", 1};
    case ACL_COMPLEX64:
      return {"complex64", 8};
    case ACL_COMPLEX128:
      return {"complex128", 16};
    case ACL_HIFLOAT8:
      return {"hifloat8", 1};
    case ACL_FLOAT8_E5M2:
      return {"float8_e5m2", 1};
    case ACL_FLOAT8_E4M3FN:
      return {"float8_e4m3fn", 1};
    case ACL_FLOAT8_E8M0:
      return {"float8_e8m0fnu", 1};
    default:
      return {"undefined", 0};
  }
}

void check_dtype(aclDataType dtype) {
  if (facts(dtype).bytes == 0)
    fail(ACLNN_ERR_PARAM_INVALID, "%d is no supported aclDataType", dtype);
}

Dims copy_dims(const int64_t* values, uint64_t count, const char* argument) {
  if (count > Dims::kCapacity) {
    fail(ACLNN_ERR_PARAM_INVALID, "%s has %" PRIu64 " dimensions; the most is %zu", argument, count,
         Dims::kCapacity);
  }
  if (count > 0) require(values, argument);
  Dims dims;
  dims.count = count;
  std::copy_n(values, count, dims.values);
  return dims;
}

// Also proves that the tensor's byte count fits 63 bits.
Dims contiguous_strides(const Dims& shape, aclDataType dtype) {
  Dims strides = shape;
  int64_t elements = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides.values[axis] = elements;
    int64_t bytes;
    if (shape[axis] < 0 ||
        __builtin_mul_overflow(elements, std::max<int64_t>(shape[axis], 1), &elements) ||
        __builtin_mul_overflow(elements, facts(dtype).bytes, &bytes)) {
      fail(ACLNN_ERR_PARAM_INVALID, "the shape %s is negative or too large",
           to_string(shape).c_str());
    }
  }
  return strides;
}

template <class Handle, class Make>
Handle* create(const char* function, Make&& make) {
  void* object = nullptr;
  entry_point(function, [&] { object = make(); });
  return static_cast<Handle*>(object);
}

template <class Handle, class Object, class Value>
Handle* create_array(const char* function, const Value* value, uint64_t size) {
  return create<Handle>(function, [&] {
    if (size > 0) require(value, "value");
    return new Object{{value, value + size}};
  });
}

template <class Handle>
aclnnStatus destroy(const Handle* handle) {
  delete unwrap(handle);
  return ACLNN_SUCCESS;
}

template <class Field>
aclnnStatus give_field(const char* api, const aclTensor* tensor, Field Tensor::* field,
                       Field* result) {
  return entry_point(api, [&] {
    require(tensor, "tensor");
    require(result, "the place for the result");
    *result = unwrap(tensor)->*field;
  });
}

aclnnStatus give_dims(const char* api, const aclTensor* tensor, Dims Tensor::* field,
                      int64_t** values, uint64_t* count) {
  return entry_point(api, [&] {
    require(tensor, "tensor");
    require(values, "the place for the array");
    require(count, "the place for its length");
    const Dims& dims = unwrap(tensor)->*field;
    *count = dims.size();
    *values = new int64_t[dims.size()];
    std::copy(dims.begin(), dims.end(), *values);
  });
}

}  // namespace

const char* dtype_name(aclDataType dtype) { return facts(dtype).name; }

uint64_t element_bits(aclDataType dtype) { return dtype == ACL_INT4 ? 4 : 8 * facts(dtype).bytes; }

std::string to_string(const Dims& shape) {
  std::string text;
  for (const int64_t size : shape) text += formatted(text.empty() ? "%" PRId64 : "x%" PRId64, size);
  return text.empty() ? "scalar" : text;
}

}  // namespace comm_ops

using namespace comm_ops;

size_t aclDataTypeSize(aclDataType dataType) { return facts(dataType).bytes; }
float aclFloat16ToFloat(aclFloat16 value) { return half_to_float(value); }
aclFloat16 aclFloatToFloat16(float value) { return float_to_half(value); }

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t* stride, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageDimsNum, void* tensorData) {
  return create<aclTensor>(__func__, [&] {
    check_dtype(dataType);
    if (offset < 0) fail(ACLNN_ERR_PARAM_INVALID, "offset is negative");
    if (dataType == ACL_INT4 && offset % 2 != 0) {
      fail(ACLNN_ERR_PARAM_INVALID, "offset is odd, but an int4 tensor must start at a whole byte");
    }
    const Dims shape = copy_dims(viewDims, viewDimsNum, "viewDims");
    const Dims contiguous = contiguous_strides(shape, dataType);
    const Dims strides = stride ? copy_dims(stride, viewDimsNum, "stride") : contiguous;
    const Dims storage =
        storageDims ? copy_dims(storageDims, storageDimsNum, "storageDims") : shape;
    return new Tensor{shape, strides, storage, offset, dataType, format, tensorData};
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  return create<aclScalar>(__func__, [&] {
    require(value, "value");
    check_dtype(dataType);
    auto* const scalar = new Scalar{dataType, {}};
    std::memcpy(scalar->bytes, value, aclDataTypeSize(dataType));
    return scalar;
  });
}

aclTensorList* aclCreateTensorList(const aclTensor* const* value, uint64_t size) {
  return create_array<aclTensorList, TensorList>(__func__, value, size);
}
aclScalarList* aclCreateScalarList(const aclScalar* const* value, uint64_t size) {
  return create_array<aclScalarList, ScalarList>(__func__, value, size);
}
aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size) {
  return create_array<aclIntArray, IntArray>(__func__, value, size);
}
aclFloatArray* aclCreateFloatArray(const float* value, uint64_t size) {
  return create_array<aclFloatArray, FloatArray>(__func__, value, size);
}
aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size) {
  return create_array<aclBoolArray, BoolArray>(__func__, value, size);
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return destroy(tensor); }
aclnnStatus aclDestroyScalar(const aclScalar* scalar) { return destroy(scalar); }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return destroy(array); }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) { return destroy(array); }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return destroy(array); }

aclnnStatus aclDestroyTensorList(const aclTensorList* array) {
  if (array != nullptr) {
    for (const aclTensor* tensor : unwrap(array)->values) destroy(tensor);
  }
  return destroy(array);
}

aclnnStatus aclDestroyScalarList(const aclScalarList* array) {
  if (array != nullptr) {
    for (const aclScalar* scalar : unwrap(array)->values) destroy(scalar);
  }
  return destroy(array);
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** viewDims, uint64_t* viewDimsNum) {
  return give_dims(__func__, tensor, &Tensor::shape, viewDims, viewDimsNum);
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** storageDims,
                               uint64_t* storageDimsNum) {
  return give_dims(__func__, tensor, &Tensor::storage_shape, storageDims, storageDimsNum);
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** stridesValue,
                              uint64_t* stridesNum) {
  return give_dims(__func__, tensor, &Tensor::strides, stridesValue, stridesNum);
}

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return give_field(__func__, tensor, &Tensor::offset, offset);
}

aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return give_field(__func__, tensor, &Tensor::format, format);
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType) {
  return give_field(__func__, tensor, &Tensor::dtype, dataType);
}
