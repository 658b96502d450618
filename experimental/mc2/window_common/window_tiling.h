// What the host and the kernels of window_dispatch and window_combine must agree on.
#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// Ranks 0 to sharedRanks - 1 hold the shared experts. The others hold the routed ones, in order.
struct WindowTilingData {
  Mc2InitTiling mc2InitTiling;  // Hccl needs this first
  Mc2CcTiling mc2CcTiling;
  uint32_t ranks;
  uint32_t rank;
  uint32_t tokens;  // of this rank
  uint32_t batch;   // the most tokens that any rank has
  uint32_t hidden;
  uint32_t topK;
  uint32_t experts;
  uint32_t expertsPerRank;
  uint32_t sharedExperts;
  uint32_t sharedRanks;
  uint32_t ownExperts;  // on this rank
  uint32_t capacity;    // the most rows that this rank can receive
  uint32_t maskAxes;    // 0 if there is no mask
  uint32_t rowBytes;    // of a row in a window, in whole blocks

  // Only for dispatch.
  uint32_t countBytes;   // of the counts at the start of a mailbox
  uint32_t mailboxRows;  // the most rows that one rank sends to one other
  uint32_t hasScales;
  uint32_t runningTotals;  // expert_token_nums_type is 0

  // Only for combine.
  uint32_t hasSharedExpertX;
};

namespace window_moe {

constexpr uint32_t kBlockBytes = 32;
constexpr uint32_t kMaxRanks = 32;

// A window starts with the parity of the next round, and a flag for each rank. The data follows.
constexpr uint32_t kFlagPitch = 64;
constexpr uint32_t kControlBytes = 4096;
static_assert((1 + kMaxRanks) * kFlagPitch <= kControlBytes, "the flags must fit");

// In dispatch, a row travels after one block for its origin and one for its scale.
constexpr uint32_t kLabelBytes = 2 * kBlockBytes;

// assist_info_for_combine starts with these fields for each row. A token's places are its topK
// choices, and then the shared experts.
enum Origin : uint32_t { kOriginRank, kOriginToken, kOriginPlace, kOriginFields };

}  // namespace window_moe
