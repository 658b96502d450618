// The rules on the parameters of a copy out of L0C.
#pragma once

#include "cube/product_state.h"

namespace comm_ops::sim {

constexpr bool has_scalar_scale(QuantMode_t mode) {
  return mode == DEQF16 || mode == QF322B8_PRE || mode == REQ8;
}
constexpr bool has_vector_scales(QuantMode_t mode) {
  return mode == VDEQF16 || mode == VQF322B8_PRE || mode == VREQ8;
}

// False if there is nothing to copy.
bool check_result(Core& core, const Call& call, const View& target, const View& source,
                  const ResultParams& params);

}  // namespace comm_ops::sim
