#include "host/host_values.h"

#include "opdev/common_types.h"

namespace comm_ops::host {
namespace {

// Calls `use` with a zero of the C++ type.
template <typename Use>
void WithNumberType(aclDataType type, Use use) {
  switch (type) {
      // clang-format off
    case ACL_BOOL: return use(bool{});
    case ACL_INT8: return use(int8_t{});
    case ACL_INT16: return use(int16_t{});
    case ACL_INT32: return use(int32_t{});
    case ACL_INT64: return use(int64_t{});
    case ACL_UINT8: return use(uint8_t{});
    case ACL_UINT16: return use(uint16_t{});
    case ACL_UINT32: return use(uint32_t{});
    case ACL_UINT64: return use(uint64_t{});
    case ACL_FLOAT16: return use(op::fp16_t{});
    case ACL_BF16: return use(op::bfloat16{});
    case ACL_FLOAT: return use(float{});
    case ACL_DOUBLE: return use(double{});
    // clang-format on
    default:
      throw Error(ACLNN_ERR_PARAM_INVALID,
                  std::string("a scalar cannot be converted to or from ") + dtype_name(type));
  }
}

void StoreNumber(long double value, aclDataType type, void* place) {
  WithNumberType(type, [&](auto number) {
    number = op::NumberAs<decltype(number)>(value);
    std::memcpy(place, &number, sizeof number);
  });
}

HostTensor NewHostTensor(aclDataType type, std::initializer_list<int64_t> shape) {
  HostTensor made;
  Tensor& tensor = made.tensor;
  for (int64_t size : shape) {
    tensor.shape.values[tensor.shape.count++] = size;
    tensor.strides.values[tensor.strides.count++] = 1;
  }
  tensor.storage_shape = tensor.shape;
  tensor.dtype = type;
  // Kernels copy a whole block to get one value.
  constexpr uint64_t kSlack = 64;
  made.memory = std::make_shared<std::vector<uint8_t>>(tensor.bytes() + kSlack);
  tensor.storage = made.memory->data();
  return made;
}

template <typename Value>
HostTensor TensorOfArray(const void* given, aclDataType type) {
  const std::vector<Value>& values = static_cast<const Array<Value>*>(given)->values;
  HostTensor made = NewHostTensor(type, {static_cast<int64_t>(values.size())});
  std::copy(values.begin(), values.end(), static_cast<Value*>(made.tensor.storage));
  return made;
}

HostTensor TensorOfScalars(const std::string& name, const std::vector<const aclScalar*>& scalars,
                           std::initializer_list<int64_t> shape, aclDataType type) {
  if (scalars.empty()) throw Error(ACLNN_ERR_PARAM_INVALID, name + " is an empty list");
  if (std::count(scalars.begin(), scalars.end(), nullptr) != 0) {
    throw Error(ACLNN_ERR_PARAM_NULLPTR, name + " has a scalar that is null");
  }
  if (type == ACL_DT_UNDEFINED) {
    // PyTorch passes every Python float as a double, so CANN narrows those.
    type = scalars.front()->dtype == ACL_DOUBLE ? ACL_FLOAT : scalars.front()->dtype;
  }
  HostTensor made = NewHostTensor(type, shape);
  const size_t bytes = aclDataTypeSize(type);
  for (size_t i = 0; i < scalars.size(); ++i) {
    uint8_t* const place = made.memory->data() + i * bytes;
    if (scalars[i]->dtype == type) {
      std::memcpy(place, scalars[i]->bytes, bytes);
    } else {
      StoreNumber(ValueOf(*scalars[i]), type, place);
    }
  }
  return made;
}

}  // namespace

HostTensor TensorOfValues(const ops::OpParamDef& parameter, const void* given, aclDataType type) {
  using Form = ops::OpParamDef::Form;
  if (parameter.form == Form::kScalar) {
    return TensorOfScalars(parameter.name, {static_cast<const aclScalar*>(given)}, {}, type);
  }
  if (parameter.form == Form::kScalarList) {
    const auto& scalars = static_cast<const aclScalarList*>(given)->values;
    return TensorOfScalars(parameter.name, scalars, {static_cast<int64_t>(scalars.size())}, type);
  }
  if (parameter.types.front() == ge::DT_FLOAT) return TensorOfArray<float>(given, ACL_FLOAT);
  if (parameter.types.front() == ge::DT_BOOL) return TensorOfArray<uint8_t>(given, ACL_BOOL);
  return TensorOfArray<int64_t>(given, ACL_INT64);
}

void FillWith(const ops::ScalarVar& value, void* data, uint64_t bytes) {
  constexpr aclDataType kTypes[] = {ACL_UINT64, ACL_INT64, ACL_UINT32, ACL_INT32, ACL_UINT16,
                                    ACL_INT16,  ACL_UINT8, ACL_INT8,   ACL_FLOAT, ACL_FLOAT16};
  const aclDataType type = kTypes[static_cast<int>(value.scalar_type)];
  uint8_t pattern[8];
  StoreNumber(value.value, type, pattern);
  const size_t period = aclDataTypeSize(type);
  for (uint64_t i = 0; i < bytes; ++i) static_cast<uint8_t*>(data)[i] = pattern[i % period];
}

long double ValueOf(const Scalar& scalar) {
  long double value = 0;
  WithNumberType(scalar.dtype, [&](auto number) {
    std::memcpy(static_cast<void*>(&number), scalar.bytes, sizeof number);
    value = number;
  });
  return value;
}

}  // namespace comm_ops::host
