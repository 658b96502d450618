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

// On ascend910_93 the table of ranks follows an array whose length differs between versions of
// CANN, so it starts at byte 2984 or 3320. Up to this many ranks, the context has both tables.
constexpr int kMostRanksWithBothTables = 21;

// Puts the table where a kernel's own structure has it. False if there is no room for it there.
bool move_rank_table(std::vector<uint64_t>& words, const Windows& windows, size_t offset);

}  // namespace comm_ops::sim
