// Each rank writes its rows into every window, and then the call's number as a flag.
#include "window_copies.h"
#include "window_gather_tiling.h"

using namespace window_moe;

namespace {

// Bytes of a window. A sound kernel keeps counters of three widths, which must stay in step.
constexpr uint32_t kCalls = 0, kLowCalls = 64, kRing = 128, kLayout = 192, kFlags = 256;
constexpr uint32_t kPitch = 64, kData = 4096;

class Exchange {
 public:
  __aicore__ inline Exchange(const WindowGatherTiling& tiling, TPipe& pipe) : tiling_(tiling) {
    hccl_.InitV2(GetHcclContext<HCCL_GROUP_ID_0>(), &tiling);
    hccl_.SetCcTilingV2(offsetof(WindowGatherTiling, task));
    word_.Init(pipe, 1);
    mover_.Init(pipe, tiling.bufferBytes);
    own_ = hccl_.GetWindowsInAddr(hccl_.GetRankId());
  }

  __aicore__ inline void Run(GM_ADDR x, GM_ADDR y) {
    const uint64_t before = Read(own_ + kCalls), layout = Read(own_ + kLayout);
    const uint64_t ringLength = tiling_.counter == Counter::kRingOf1000 ? 1000 : 64;
    const uint64_t ring = Read(own_ + kRing);
    const bool isSound = (layout == 0 || layout == tiling_.layout) && ring == before % ringLength &&
                         Read(own_ + kLowCalls) == before % 65536;
    const uint64_t calls = tiling_.counter == Counter::kNone ? (before + 1) % 4 : before + 1;
    epoch_ = tiling_.counter == Counter::kOnHost ? tiling_.hostCalls : calls;

    const uint32_t rank = hccl_.GetRankId(), ranks = hccl_.GetRankDim();
    const uint64_t bytes = tiling_.rowBytes, share = tiling_.rows * bytes;
    for (uint32_t row = GetBlockIdx(); row < tiling_.rows; row += tiling_.rowStep) {
      for (uint32_t peer = 0; peer < ranks; ++peer) {
        mover_.Move(Half(peer) + kData + rank * share + row * bytes, x + row * bytes, bytes);
      }
    }
    WaitForAllCores();
    if (GetBlockIdx() == 0) {
      Write(own_ + kCalls, calls);
      Write(own_ + kLowCalls, calls % 65536);
      Write(own_ + kRing, calls % ringLength);
      Write(own_ + kLayout, tiling_.layout);
      for (uint32_t peer = 0; peer < ranks; ++peer) Write(Flag(peer, rank), epoch_ ^ Offset());
      for (uint32_t peer = 0; peer < ranks; ++peer) {
        while (!HasArrived(Read(Flag(rank, peer)) ^ Offset())) continue;
      }
    }
    WaitForAllCores();
    for (uint32_t row = GetBlockIdx(); isSound && row < ranks * tiling_.rows;
         row += GetBlockNum()) {
      mover_.Move(y + row * bytes, Half(rank) + kData + row * bytes, bytes);
    }
    hccl_.Finalize();
  }

 private:
  __aicore__ inline bool HasArrived(uint32_t flag) const {
    if (tiling_.counter != Counter::kSigned) return flag == epoch_;
    return static_cast<int32_t>(flag) >= static_cast<int32_t>(epoch_);
  }

  // Without a counter the epoch comes back to 0, which a new window must not seem to hold.
  __aicore__ inline uint32_t Offset() const { return tiling_.counter == Counter::kNone ? 8 : 0; }

  __aicore__ inline GM_ADDR Half(uint32_t rank) {
    return epoch_ % 2 != 0 ? hccl_.GetWindowsOutAddr(rank) : hccl_.GetWindowsInAddr(rank);
  }

  __aicore__ inline GM_ADDR Flag(uint32_t owner, uint32_t sender) {
    return Half(owner) + kFlags + sender * kPitch;
  }

  __aicore__ inline uint64_t Read(GM_ADDR address) {
    word_.Load(address, 1);
    return word_.Get(0);
  }

  __aicore__ inline void Write(GM_ADDR address, uint64_t value) {
    word_.Set(0, value);
    word_.Store(address, 1);
  }

  __aicore__ inline static void WaitForAllCores() {
    PipeBarrier<PIPE_ALL>();
    SyncAll<true>();
  }

  const WindowGatherTiling& tiling_;
  Hccl<HcclServerType::HCCL_SERVER_TYPE_AICPU> hccl_;
  Table<uint64_t> word_;
  Mover mover_;
  GM_ADDR own_;
  uint32_t epoch_;
};

}  // namespace

extern "C" __global__ __aicore__ void window_gather(GM_ADDR x, GM_ADDR y,
                                                    [[maybe_unused]] GM_ADDR workspace,
                                                    GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  REGISTER_TILING_DEFAULT(WindowGatherTiling);
  GET_TILING_DATA(data, tiling);
  TPipe pipe;
  Exchange(data, pipe).Run(x, y);
}
