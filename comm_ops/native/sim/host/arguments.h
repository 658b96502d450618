// The checks that CANN's generated entry makes of a call, before tiling.
#pragma once

#include "comm_ops/signature.h"
#include "comm_ops/tensor.h"
#include "comm_ops_host/entry.h"
#include "host/prototype.h"

namespace comm_ops::host {

// An output that has OutputShapeDependOnCompute.
struct ComputedShape {
  std::string name;
  aclTensor* handle;  // the caller's, or null if the output is absent
  int64_t capacity;   // in elements
};

// The C function's arguments, as GetWorkspaceSize in comm_ops_host/entry.h takes them.
struct Given {
  std::initializer_list<const void*> tensors;
  std::initializer_list<const void*> attributes;
  bool arrays_are_tensors;
};

struct Arguments {
  // For each of Prototype::tensors: none if it is absent, many if it is a list.
  std::vector<std::vector<Tensor>> tensors;
  size_t combination = 0;
  CallDescription description;
  std::vector<std::string> groups;  // in HcclGroup order; any may be empty
  Signature signature;
  std::string summary;                             // the shapes and integers, for messages
  std::vector<std::shared_ptr<void>> host_memory;  // of the tensors that were passed by value
  std::vector<ComputedShape> computed_shapes;
  std::string without_memory;  // an input that was given only to learn the workspace's size
  std::string refused_view;    // a strided input that nothing copies; CANN says so in stage two
};

// As messages call it: "x", or "x[2]" in a list.
std::string TensorName(const ops::OpParamDef& parameter, size_t in_list);

// Throws Error if the call does not fit the OpDef.
Arguments CheckArguments(const Registry& registry, const ops::OpDef& definition,
                         const Prototype& prototype, const Given& given);

}  // namespace comm_ops::host
