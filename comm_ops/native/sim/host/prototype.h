// An OpDef as it stands on one SoC.
#pragma once

#include <string>
#include <vector>

#include "register/op_def.h"

namespace comm_ops::host {

// Every tensor's `types` and `formats` have one entry per supported combination.
struct Prototype {
  std::vector<ops::OpParamDef> tensors;  // inputs, then outputs
  size_t input_count = 0;
  size_t combinations = 0;
};

// Applies the SoC's config, DataTypeList, FormatList and Follow. Throws if the lists do not fit.
Prototype PrototypeOn(const ops::OpDef& definition, const std::string& soc);

}  // namespace comm_ops::host
