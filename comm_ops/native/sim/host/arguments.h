// The checks that CANN's generated entry makes of a call, before tiling.
#pragma once

#include <optional>

#include "comm_ops/signature.h"
#include "comm_ops/tensor.h"
#include "host/prototype.h"

namespace comm_ops::host {

struct Arguments {
  std::vector<std::optional<Tensor>> tensors;  // as Prototype::tensors
  size_t combination = 0;
  CallDescription description;
  std::vector<std::string> groups;  // in HcclGroup order; all but the first may be empty
  Signature signature;
  std::string summary;  // the shapes and integers, for messages
};

// Throws Error if the call does not fit the OpDef.
Arguments CheckArguments(const ops::OpDef& definition, const Prototype& prototype,
                         const std::vector<const aclTensor*>& tensors,
                         std::initializer_list<const void*> attributes);

}  // namespace comm_ops::host
