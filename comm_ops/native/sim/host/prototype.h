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

  // An output with an input's name is that input, changed in place. Otherwise gives `index`.
  size_t InputOf(size_t index) const {
    for (size_t input = 0; input < input_count; ++input) {
      if (tensors[input].name == tensors[index].name) return input;
    }
    return index;
  }
};

// Applies the SoC's config, DataTypeList, FormatList and Follow. Throws if the lists do not fit.
Prototype PrototypeOn(const ops::OpDef& definition, const std::string& soc);

}  // namespace comm_ops::host
