// The Hccl high-level API and the peer windows.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "sim/language.h"
#include "sim/narrow.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// The values are those of HcclCMDType.
enum class Collective : uint8_t {
  kAllReduce = 2,
  kAllGather = 6,
  kReduceScatter = 7,
  kAlltoAllV = 8,
  kAlltoAll = 10,
  kBatchWrite = 18,
};

// In elements, one of each for every rank.
struct UnevenBlocks {
  const uint64_t* counts = nullptr;
  const uint64_t* offsets = nullptr;
};

struct Transfer {
  Collective collective;
  uint8_t* send;
  uint8_t* receive;
  uint64_t count;
  int data_type;
  int reduction;
  uint64_t stride;
  int repeat;
  UnevenBlocks uneven_send = {};
  UnevenBlocks uneven_receive = {};
};

inline int hccl_repeat(const Call& call, Narrow8 repeat) { return checked(call, "repeat", repeat); }

// The state of one core's Hccl object.
struct HcclClient;

uint8_t* hccl_context(const Call& call, uint32_t group_index);
// Tells where the kernel expects the context's table of ranks. See context_layout.h.
void hccl_expect_rank_table(const Call& call, uint32_t group_index, size_t offset);
constexpr size_t kHiddenRankTable = ~size_t{0};
[[maybe_unused]] static size_t kernel_rank_table = 0;
// Only a core that `drives` talks to the server.
HcclClient* hccl_init(const Call& call, const uint8_t* context, const Mc2InitTiling* tiling,
                      bool drives);
int hccl_set_tiling(const Call& call, HcclClient* client, const Mc2CcTiling* tiling);
int hccl_prepare(const Call& call, HcclClient* client, const Transfer& transfer, bool commit);
void hccl_follow_group(const Call& call, HcclClient* client, int group_index, int handle);
void hccl_commit(const Call& call, HcclClient* client, int handle);
int hccl_wait(const Call& call, HcclClient* client, int handle);
int hccl_query(const Call& call, HcclClient* client, int handle);
void hccl_finalize(const Call& call, HcclClient* client, bool waits);

struct RankInGroup {
  uint32_t rank;
  uint32_t size;
};
RankInGroup hccl_rank(const Call& call, HcclClient* client);
uint8_t* hccl_window(const Call& call, HcclClient* client, uint32_t rank, bool outbound);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

using HcclHandle = int8_t;
constexpr HcclHandle INVALID_HANDLE_ID = -1;
constexpr uint32_t HCCL_GROUP_ID_0 = 0;
constexpr int32_t HCCL_SUCCESS = 0;
constexpr int32_t HCCL_FAILED = -1;

enum HcclServerType { HCCL_SERVER_TYPE_AICPU = 0, HCCL_SERVER_TYPE_CCU = 5, HCCL_SERVER_TYPE_END };
enum HcclReduceOp {
  HCCL_REDUCE_SUM,
  HCCL_REDUCE_PROD,
  HCCL_REDUCE_MAX,
  HCCL_REDUCE_MIN,
  HCCL_REDUCE_RESERVED
};

enum HcclDataType {
  HCCL_DATA_TYPE_INT8,
  HCCL_DATA_TYPE_INT16,
  HCCL_DATA_TYPE_INT32,
  HCCL_DATA_TYPE_FP16,
  HCCL_DATA_TYPE_FP32,
  HCCL_DATA_TYPE_INT64,
  HCCL_DATA_TYPE_UINT64,
  HCCL_DATA_TYPE_UINT8,
  HCCL_DATA_TYPE_UINT16,
  HCCL_DATA_TYPE_UINT32,
  HCCL_DATA_TYPE_FP64,
  HCCL_DATA_TYPE_BFP16,
  HCCL_DATA_TYPE_INT128,
  HCCL_DATA_TYPE_HIF8 = 14,
  HCCL_DATA_TYPE_FP8E4M3,
  HCCL_DATA_TYPE_FP8E5M2,
  HCCL_DATA_TYPE_FP8E8M0,
  HCCL_DATA_TYPE_RESERVED,  // unlike the host's, not 255
};

enum class MC2_BUFFER_LOCATION {
  MC2_BUFFER_TYPE_DEFAULT,
  MC2_BUFFER_TYPE_OUTPUT,
  MC2_BUFFER_TYPE_WINDOW_IN,
  MC2_BUFFER_TYPE_WINDOW_OUT,
  MC2_BUFFER_TYPE_WORKSPACE,
  MC2_BUFFER_TYPE_INPUT,
  MC2_BUFFER_TYPE_COMMOUT,
  MC2_BUFFER_TYPE_END,
};

// Kernels' own copies of the context's structure name these.
constexpr uint32_t HCCL_MAX_RANK_NUM = 32;

struct MemDetails {
  uint64_t size;
  uint64_t addr;
  uint32_t key;
};

struct IbVerbsData {
  MemDetails remoteInput;
  MemDetails remoteOutput;
  MemDetails localInput;
  MemDetails localOutput;
  uint8_t res[24];
};

enum class CoreType : uint8_t { DEFAULT, ON_AIV, ON_AIC };

struct HcclServerConfig {
  CoreType type;
  int64_t blockId;
};

inline constexpr HcclServerConfig DEFAULT_CFG = {CoreType::DEFAULT, 0};

template <uint32_t kGroupIndex>
GM_ADDR GetHcclContext(sim::Site site = sim::Site()) {
  const sim::Call call = {"GetHcclContext", site};
  if (sim::kernel_rank_table != 0)
    sim::hccl_expect_rank_table(call, kGroupIndex, sim::kernel_rank_table);
  return sim::hccl_context(call, kGroupIndex);
}

template <HcclServerType kServer = HCCL_SERVER_TYPE_AICPU, const auto& kConfig = DEFAULT_CFG>
class Hccl {
  static_assert(kServer == HCCL_SERVER_TYPE_AICPU || sim::kIsA5,
                "only ascend950 has the CCU server; use HCCL_SERVER_TYPE_AICPU");

 public:
  void InitV2(GM_ADDR context, const void* tiling, sim::Site site = sim::Site()) {
    tiling_ = static_cast<const uint8_t*>(tiling);
    has_queues_ = tiling != nullptr && static_cast<const Mc2InitTiling*>(tiling)->queueNum != 0;
    const bool right_kind = kConfig.type == CoreType::DEFAULT ||
                            (kConfig.type == CoreType::ON_AIC) == sim::this_core().is_cube;
    client_ = sim::hccl_init({"InitV2", site}, context, static_cast<const Mc2InitTiling*>(tiling),
                             right_kind && GetBlockIdx() == kConfig.blockId);
  }
  int32_t SetCcTilingV2(uint64_t offset, sim::Site site = sim::Site()) {
    return sim::hccl_set_tiling({"SetCcTilingV2", site}, client_,
                                reinterpret_cast<const Mc2CcTiling*>(tiling_ + offset));
  }

  // The older pair, which takes addresses in GM.
  void Init(GM_ADDR context, void* tiling = nullptr, sim::Site site = sim::Site()) {
    InitV2(context, tiling, site);
  }
  int32_t SetCcTiling(void* tiling, sim::Site site = sim::Site()) {
    return sim::hccl_set_tiling({"SetCcTiling", site}, client_, static_cast<Mc2CcTiling*>(tiling));
  }

  template <bool kCommit = false>
  HcclHandle AllGather(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type,
                       uint64_t stride, sim::Narrow8 repeat = 1, sim::Site site = sim::Site()) {
    return sim::hccl_prepare({"AllGather", site}, client_,
                             {sim::Collective::kAllGather, send, receive, count, type, 0, stride,
                              sim::hccl_repeat({"AllGather", site}, repeat)},
                             kCommit);
  }
  template <bool kCommit = false>
  HcclHandle ReduceScatter(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type,
                           HcclReduceOp op, uint64_t stride, sim::Narrow8 repeat = 1,
                           sim::Site site = sim::Site()) {
    return sim::hccl_prepare({"ReduceScatter", site}, client_,
                             {sim::Collective::kReduceScatter, send, receive, count, type, op,
                              stride, sim::hccl_repeat({"ReduceScatter", site}, repeat)},
                             kCommit);
  }
  template <bool kCommit = false>
  HcclHandle AllReduce(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type,
                       HcclReduceOp op, sim::Narrow8 repeat = 1, sim::Site site = sim::Site()) {
    return sim::hccl_prepare({"AllReduce", site}, client_,
                             {sim::Collective::kAllReduce, send, receive, count, type, op, 0,
                              sim::hccl_repeat({"AllReduce", site}, repeat)},
                             kCommit);
  }
  template <bool kCommit = false>
  HcclHandle AlltoAll(GM_ADDR send, GM_ADDR receive, uint64_t count, HcclDataType type,
                      uint64_t stride = 0, sim::Narrow8 repeat = 1, sim::Site site = sim::Site()) {
    return sim::hccl_prepare({"AlltoAll", site}, client_,
                             {sim::Collective::kAlltoAll, send, receive, count, type, 0, stride,
                              sim::hccl_repeat({"AlltoAll", site}, repeat)},
                             kCommit);
  }
  template <bool kCommit = false>
  HcclHandle AlltoAllV(GM_ADDR send, void* sendCounts, void* sendOffsets, HcclDataType sendType,
                       GM_ADDR receive, void* receiveCounts, void* receiveOffsets,
                       HcclDataType receiveType, sim::Narrow8 repeat = 1,
                       sim::Site site = sim::Site()) {
    const sim::Call call = {"AlltoAllV", site};
    if (sendType != receiveType || !sendCounts || !sendOffsets || !receiveCounts ||
        !receiveOffsets) {
      sim::fail_core(call, "hccl-usage",
                     "AlltoAllV needs all four arrays, and one type for both sides");
    }
    using Array = const uint64_t*;
    return sim::hccl_prepare(call, client_,
                             {sim::Collective::kAlltoAllV,
                              send,
                              receive,
                              0,
                              sendType,
                              0,
                              0,
                              sim::hccl_repeat(call, repeat),
                              {Array(sendCounts), Array(sendOffsets)},
                              {Array(receiveCounts), Array(receiveOffsets)}},
                             kCommit);
  }
  // CANN commits this at once, whatever the template's argument says.
  template <bool kCommit = false>
  HcclHandle BatchWrite(GM_ADDR items, uint32_t count, uint16_t queue = 0,
                        sim::Site site = sim::Site()) {
    const sim::Call call = {"BatchWrite", site};
    if (queue != 0 || has_queues_) {
      sim::fail_core(call, "unsupported",
                     "the simulator does not support BatchWrite with queues (SetQueueNum)");
    }
    return sim::hccl_prepare(call, client_,
                             {sim::Collective::kBatchWrite, items, items, count, 0, 0, 0, 1}, true);
  }

  // The transfers prepared from now on start after that one of the other group has finished.
  void InterHcclGroupSync(int8_t group, HcclHandle handle, sim::Site site = sim::Site()) {
    sim::hccl_follow_group({"InterHcclGroupSync", site}, client_, group, handle);
  }

  void Commit(HcclHandle handle, sim::Site site = sim::Site()) {
    sim::hccl_commit({"Commit", site}, client_, handle);
  }
  int32_t Wait(HcclHandle handle, sim::Site site = sim::Site()) {
    return sim::hccl_wait({"Wait", site}, client_, handle);
  }
  int32_t Query(HcclHandle handle, sim::Site site = sim::Site()) {
    return sim::hccl_query({"Query", site}, client_, handle);
  }
  template <bool kWaits = true>
  void Finalize(sim::Site site = sim::Site()) {
    sim::hccl_finalize({"Finalize", site}, client_, kWaits);
  }

  uint32_t GetRankId(sim::Site site = sim::Site()) {
    return sim::hccl_rank({"GetRankId", site}, client_).rank;
  }
  uint32_t GetRankDim(sim::Site site = sim::Site()) {
    return sim::hccl_rank({"GetRankDim", site}, client_).size;
  }
  GM_ADDR GetWindowsInAddr(uint32_t rank, sim::Site site = sim::Site()) {
    return sim::hccl_window({"GetWindowsInAddr", site}, client_, rank, false);
  }
  GM_ADDR GetWindowsOutAddr(uint32_t rank, sim::Site site = sim::Site()) {
    return sim::hccl_window({"GetWindowsOutAddr", site}, client_, rank, true);
  }

 private:
  sim::HcclClient* client_ = nullptr;
  const uint8_t* tiling_ = nullptr;  // may be gone after SetCcTilingV2
  bool has_queues_ = false;
};

}  // namespace AscendC
