// One round of an exchange through peer windows: all ranks write, meet, and read their own window.
//
// Rounds alternate between a rank's inbound and outbound window. A rank can be at most one round
// ahead of another, since it waits for every rank's flag in each round. So it never writes into a
// window that its owner still reads, or raises a flag that its owner has yet to clear.
//
// The windows must start as zeros, and no other operator may use this communicator.
#pragma once

#include "window_copies.h"

namespace window_moe {

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
constexpr HcclServerType kServer = HcclServerType::HCCL_SERVER_TYPE_CCU;
#else
constexpr HcclServerType kServer = HcclServerType::HCCL_SERVER_TYPE_AICPU;
#endif

class WindowRound {
 public:
  __aicore__ inline void Begin(const WindowTilingData& tiling, TPipe& pipe) {
    hccl_.InitV2(GetHcclContext<HCCL_GROUP_ID_0>(), &tiling);
    hccl_.SetCcTilingV2(offsetof(WindowTilingData, mc2CcTiling));
    ranks_ = tiling.ranks;
    rank_ = tiling.rank;
    // With numbers that are not the communicator's, rows would go to the wrong windows.
    if (hccl_.GetRankDim() != ranks_ || hccl_.GetRankId() != rank_) Trap();
    word_.Init(pipe, 1);
    isOdd_ = Read(Parity()) != 0;
  }

  __aicore__ inline GM_ADDR Data(uint32_t rank) { return Window(rank) + kControlBytes; }

  // All cores call it. When it returns, all that any rank wrote before it has arrived.
  __aicore__ inline void Meet() {
    WaitForAllCores();
    if (GetBlockIdx() == 0) Write(Parity(), isOdd_ ? 0 : 1);
    for (uint32_t peer = GetBlockIdx(); peer < ranks_; peer += GetBlockNum()) {
      Write(Flag(peer, rank_), 1);
    }
    for (uint32_t peer = GetBlockIdx(); peer < ranks_; peer += GetBlockNum()) {
      while (Read(Flag(rank_, peer)) == 0) continue;
      Write(Flag(rank_, peer), 0);
    }
    WaitForAllCores();
  }

  __aicore__ inline void End() { hccl_.Finalize(); }

 private:
  __aicore__ inline GM_ADDR Window(uint32_t rank) {
    return isOdd_ ? hccl_.GetWindowsOutAddr(rank) : hccl_.GetWindowsInAddr(rank);
  }

  __aicore__ inline GM_ADDR Parity() { return hccl_.GetWindowsInAddr(rank_); }

  __aicore__ inline GM_ADDR Flag(uint32_t owner, uint32_t sender) {
    return Window(owner) + (1 + sender) * kFlagPitch;
  }

  __aicore__ inline int32_t Read(GM_ADDR address) {
    word_.Load(address, 1);
    return word_.Get(0);
  }

  __aicore__ inline void Write(GM_ADDR address, int32_t value) {
    word_.Set(0, value);
    word_.Store(address, 1);
  }

  __aicore__ inline static void WaitForAllCores() {
    PipeBarrier<PIPE_ALL>();
    SyncAll<true>();
  }

  Hccl<kServer> hccl_;
  Table<int32_t> word_;
  uint32_t ranks_;
  uint32_t rank_;
  bool isOdd_;
};

}  // namespace window_moe
