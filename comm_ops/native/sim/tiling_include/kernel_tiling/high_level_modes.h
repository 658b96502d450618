// The choices that both a high-level call and its tiling function are told of.
#pragma once

#include <cstdint>

namespace AscendC {

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

// Each letter is an axis: R is reduced, and A stays.
// clang-format off
enum class ReducePattern : uint32_t {
  AR, RA, R, ARA, ARAR, ARARA, ARARAR, ARARARA, ARARARAR, ARARARARA,
  RAR, RARA, RARAR, RARARA, RARARAR, RARARARA,
};
// clang-format on

}  // namespace AscendC
