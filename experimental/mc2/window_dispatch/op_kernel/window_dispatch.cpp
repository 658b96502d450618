// Sends each token to the ranks of its experts, and packs what arrives by expert, rank and token.
//
// A window has one mailbox for each sender: a count for each local expert, then the rows, sorted
// by expert. Every core works out where all rows go, and moves its share of them.
#include "window_mask.h"
#include "window_quantiser.h"
#include "window_round.h"

using namespace window_moe;

struct DispatchTensors {
  GM_ADDR x;
  GM_ADDR expertIds;
  GM_ADDR scales;
  GM_ADDR mask;
  GM_ADDR expandX;
  GM_ADDR dynamicScales;
  GM_ADDR assist;
  GM_ADDR expertTokenNums;
  GM_ADDR recvCounts;
};

template <typename T, typename Sent>
class WindowDispatchKernel {
 public:
  __aicore__ inline WindowDispatchKernel(const DispatchTensors& gm, const WindowTilingData& tiling,
                                         TPipe& pipe)
      : gm_(gm), tiling_(tiling), pitch_(tiling.countBytes / sizeof(int32_t)) {
    round_.Begin(tiling, pipe);
    mask_.Init(gm.mask, tiling, pipe);
    expertIds_.Init(pipe, tiling.tokens * tiling.topK);
    expertIds_.Load(gm.expertIds, tiling.tokens * tiling.topK);
    counts_.Init(pipe, tiling.ranks * pitch_);
    starts_.Init(pipe, tiling.ranks * pitch_);
    tokenNums_.Init(pipe, tiling.ownExperts);
    origin_.Init(pipe, kOriginFields);
    mover_.Init(pipe, tiling.rowBytes);
    if constexpr (kQuantises) {
      scale_.Init(pipe, 1);
      quantiser_.Init(pipe, tiling.hidden);
    }
  }

  __aicore__ inline void Process() {
    SendCounts();
    SendRows();
    round_.Meet();
    ReceiveCounts();
    ReceiveRows();
    if (GetBlockIdx() == 0) StoreCounts();
    round_.End();
  }

 private:
  static constexpr bool kQuantises = IsSameType<Sent, int8_t>::value;

  struct Target {
    uint32_t rank;
    uint32_t localExpert;
    uint32_t scaleRow;  // the shared experts' rows come first
  };

  __aicore__ inline Target TargetOf(uint32_t token, uint32_t place) const {
    if (place >= tiling_.topK) {
      // The ranks that hold one shared expert divide the senders among them.
      const uint32_t shared = place - tiling_.topK;
      const uint32_t copies = tiling_.sharedRanks / tiling_.sharedExperts;
      return {shared * copies + tiling_.rank % copies, 0, shared};
    }
    const uint32_t expert = expertIds_.Get(token * tiling_.topK + place);
    if (expert >= tiling_.experts) Trap();  // expert_ids names an expert that does not exist
    return {tiling_.sharedRanks + expert / tiling_.expertsPerRank, expert % tiling_.expertsPerRank,
            tiling_.sharedExperts + expert};
  }

  __aicore__ inline uint32_t Places() const { return tiling_.topK + tiling_.sharedExperts; }

  // The index in counts_ and starts_.
  __aicore__ inline uint32_t Cell(uint32_t rank, uint32_t localExpert) const {
    return rank * pitch_ + localExpert;
  }

  __aicore__ inline GM_ADDR Mailbox(uint32_t owner, uint32_t sender) {
    const uint64_t rows = tiling_.mailboxRows;
    return round_.Data(owner) + sender * (tiling_.countBytes + rows * SlotBytes());
  }

  __aicore__ inline uint64_t SlotBytes() const { return kLabelBytes + tiling_.rowBytes; }

  __aicore__ inline GM_ADDR Slot(uint32_t owner, uint32_t sender, uint32_t index) {
    return Mailbox(owner, sender) + tiling_.countBytes + index * SlotBytes();
  }

  // Finds the first slot of each expert in each rank's mailbox.
  __aicore__ inline void FindStarts(uint32_t localExperts) {
    for (uint32_t rank = 0; rank < tiling_.ranks; ++rank) {
      uint32_t rows = 0;
      for (uint32_t expert = 0; expert < localExperts; ++expert) {
        starts_.Set(Cell(rank, expert), rows);
        rows += counts_.Get(Cell(rank, expert));
      }
      if (rows > tiling_.mailboxRows) Trap();  // a token names one expert twice
    }
  }

  // Every rank gets counts, so that it never reads those of an earlier round.
  __aicore__ inline void SendCounts() {
    for (uint32_t cell = 0; cell < tiling_.ranks * pitch_; ++cell) counts_.Set(cell, 0);
    for (uint32_t token = 0; token < tiling_.tokens; ++token) {
      for (uint32_t place = 0; place < Places(); ++place) {
        if (!mask_.IsActive(token, place)) continue;
        const Target target = TargetOf(token, place);
        const uint32_t cell = Cell(target.rank, target.localExpert);
        counts_.Set(cell, counts_.Get(cell) + 1);
      }
    }
    for (uint32_t peer = GetBlockIdx(); peer < tiling_.ranks; peer += GetBlockNum()) {
      counts_.Store(Mailbox(peer, tiling_.rank), pitch_, Cell(peer, 0));
    }
  }

  __aicore__ inline void SendRows() {
    FindStarts(tiling_.expertsPerRank);
    for (uint32_t token = 0; token < tiling_.tokens; ++token) {
      for (uint32_t place = 0; place < Places(); ++place) {
        if (!mask_.IsActive(token, place)) continue;
        const Target target = TargetOf(token, place);
        const uint32_t cell = Cell(target.rank, target.localExpert), index = starts_.Get(cell);
        starts_.Set(cell, index + 1);
        if (IsMine(token)) SendRow(token, place, target, Slot(target.rank, tiling_.rank, index));
      }
    }
  }

  __aicore__ inline void SendRow(uint32_t token, uint32_t place, const Target& target,
                                 GM_ADDR slot) {
    origin_.Set(kOriginRank, tiling_.rank);
    origin_.Set(kOriginToken, token);
    origin_.Set(kOriginPlace, place);
    origin_.Store(slot, kOriginFields);
    GM_ADDR row = gm_.x + token * tiling_.hidden * sizeof(T);
    if constexpr (kQuantises) {
      const uint64_t offset = target.scaleRow * tiling_.hidden * sizeof(float);
      GM_ADDR smoothing = tiling_.hasScales ? gm_.scales + offset : nullptr;
      scale_.Set(0, quantiser_.Quantise(slot + kLabelBytes, row, smoothing));
      scale_.Store(slot + kBlockBytes, 1);
    } else {
      mover_.Move(slot + kLabelBytes, row, tiling_.hidden * sizeof(T));
    }
  }

  __aicore__ inline void ReceiveCounts() {
    for (uint32_t sender = 0; sender < tiling_.ranks; ++sender) {
      counts_.Load(Mailbox(tiling_.rank, sender), pitch_, Cell(sender, 0));
    }
  }

  __aicore__ inline void ReceiveRows() {
    FindStarts(tiling_.ownExperts);
    uint32_t row = 0;
    for (uint32_t expert = 0; expert < tiling_.ownExperts; ++expert) {
      for (uint32_t sender = 0; sender < tiling_.ranks; ++sender) {
        const uint32_t first = starts_.Get(Cell(sender, expert));
        const uint32_t end = first + counts_.Get(Cell(sender, expert));
        for (uint32_t index = first; index < end; ++index, ++row) {
          if (IsMine(row)) ReceiveRow(row, Slot(tiling_.rank, sender, index));
        }
      }
    }
  }

  __aicore__ inline void ReceiveRow(uint64_t row, GM_ADDR slot) {
    constexpr uint32_t kOriginBytes = kOriginFields * sizeof(int32_t);
    const uint32_t bytes = tiling_.hidden * sizeof(Sent);
    mover_.Move(gm_.expandX + row * bytes, slot + kLabelBytes, bytes);
    mover_.Move(gm_.assist + row * kOriginBytes, slot, kOriginBytes);
    if constexpr (kQuantises) {
      mover_.Move(gm_.dynamicScales + row * sizeof(float), slot + kBlockBytes, sizeof(float));
    }
  }

  // ep_recv_counts holds running totals, by expert and then sender.
  __aicore__ inline void StoreCounts() {
    Table<int32_t>& totals = starts_;
    int32_t total = 0;
    for (uint32_t expert = 0; expert < tiling_.ownExperts; ++expert) {
      const int32_t before = total;
      for (uint32_t sender = 0; sender < tiling_.ranks; ++sender) {
        total += counts_.Get(Cell(sender, expert));
        totals.Set(expert * tiling_.ranks + sender, total);
      }
      tokenNums_.Set(expert, tiling_.runningTotals ? total : total - before);
    }
    totals.Store(gm_.recvCounts, tiling_.ownExperts * tiling_.ranks);
    tokenNums_.Store(gm_.expertTokenNums, tiling_.ownExperts);
  }

  const DispatchTensors& gm_;
  const WindowTilingData& tiling_;
  const uint32_t pitch_;
  WindowRound round_;
  ActiveMask mask_;
  Mover mover_;
  Quantiser<T> quantiser_;
  Table<int32_t> expertIds_;
  Table<int32_t> counts_;  // by rank and local expert: the rows sent, and later those received
  Table<int32_t> starts_;
  Table<int64_t> tokenNums_;
  Table<int32_t> origin_;
  Table<float> scale_;
};

extern "C" __global__ __aicore__ void window_dispatch(
    GM_ADDR x, GM_ADDR expertIds, GM_ADDR scales, GM_ADDR mask,
    [[maybe_unused]] GM_ADDR expertScales, GM_ADDR expandX, GM_ADDR dynamicScales, GM_ADDR assist,
    GM_ADDR expertTokenNums, GM_ADDR recvCounts, [[maybe_unused]] GM_ADDR tpRecvCounts,
    [[maybe_unused]] GM_ADDR expandScales, [[maybe_unused]] GM_ADDR workspace, GM_ADDR tilingGm) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
  REGISTER_TILING_DEFAULT(WindowTilingData);
  GET_TILING_DATA(tiling, tilingGm);
  TPipe pipe;
  const DispatchTensors gm{x,      expertIds,       scales,    mask, expandX, dynamicScales,
                           assist, expertTokenNums, recvCounts};
  WindowDispatchKernel<DTYPE_X, DTYPE_EXPAND_X>(gm, tiling, pipe).Process();
}
