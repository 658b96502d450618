// Reads the context of ascend910_93 as a kernel with its own copy of the structure does.
#pragma once

#include <initializer_list>

#include "bench.h"

template <size_t kTableOffset>
struct ContextWithTableAt {
  uint8_t head[192];
  uint32_t rWinStart;
  uint8_t rest[kTableOffset - 196];
  struct {
    GM_ADDR* on_host;
    GM_ADDR* record;
  } remoteRes[64];
};

// Writes how many ranks' windows the table leads to, and how many the table at rWinStart does.
template <class Context>
void count_right_windows(GM_ADDR out) {
  auto* context = reinterpret_cast<Context*>(GetHcclContext<HCCL_GROUP_ID_0>());
  Connection hccl;
  const auto* named =
      reinterpret_cast<decltype(&context->remoteRes[0])>(context->head + context->rWinStart);
  int32_t right[2] = {};
  for (uint32_t rank = 0; rank < hccl.GetRankDim(); ++rank) {
    right[0] += context->remoteRes[rank].record[1] == hccl.GetWindowsInAddr(rank);
    right[1] += named[rank].record[1] == hccl.GetWindowsInAddr(rank);
  }
  for (const int i : {0, 1}) global<int32_t>(out).SetValue(i, right[i]);
}
