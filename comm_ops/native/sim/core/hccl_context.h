// What GetHcclContext points to. Window kernels cast it to their chip's structure and read its
// fields, so those that lead to the windows lie where CANN puts them. All others are zero.
#pragma once

#include <cstdint>
#include <vector>

#include "core/launch.h"

namespace comm_ops::sim {

class Windows;

// `words` holds addresses of its own elements afterwards, so it must not move.
void write_hccl_context(std::vector<uint64_t>& words, const Windows& windows, const Chip& chip);

}  // namespace comm_ops::sim
