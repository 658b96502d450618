// Inputs that the caller passes by value: scalars, lists of scalars, and arrays.
#pragma once

#include <memory>
#include <vector>

#include "comm_ops/tensor.h"
#include "register/op_def.h"

namespace comm_ops::host {

// A tensor of the values, whose memory lives as long as any copy of `memory`.
struct HostTensor {
  Tensor tensor;
  std::shared_ptr<std::vector<uint8_t>> memory;
};

// `given` is the handle that the parameter's form asks for. Scalars are converted to `type` unless
// that is ACL_DT_UNDEFINED.
HostTensor TensorOfValues(const ops::OpParamDef& parameter, const void* given, aclDataType type);

// Fills memory as InitValue says.
void FillWith(const ops::ScalarVar& value, void* data, uint64_t bytes);

// Throws Error unless it is a real number of a type that the host can read.
long double ValueOf(const Scalar& scalar);

}  // namespace comm_ops::host
