// The checks that CANN's generated entry makes of a call, before tiling.
#pragma once

#include "comm_ops/signature.h"
#include "comm_ops/tensor.h"
#include "comm_ops_host/entry.h"
#include "host/prototype.h"

namespace comm_ops::host {

struct Arguments {
  // For each of Prototype::tensors: none if it is absent, many if it is a list.
  std::vector<std::vector<Tensor>> tensors;
  size_t combination = 0;
  CallDescription description;
  std::vector<std::string> groups;  // in HcclGroup order; all but the first may be empty
  Signature signature;
  std::string summary;  // the shapes and integers, for messages
};

// As messages call it: "x", or "x[2]" in a list.
std::string TensorName(const ops::OpParamDef& parameter, size_t in_list);

// Throws Error if the call does not fit the OpDef.
Arguments CheckArguments(const Package& package, const ops::OpDef& definition,
                         const Prototype& prototype, std::initializer_list<const void*> tensors,
                         std::initializer_list<const void*> attributes);

}  // namespace comm_ops::host
