// Flags and barriers, between the pipes of a core and between cores.
#pragma once

#include "sim/tensors.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

void set_flag(const Call& call, Pipe from, Pipe to, int id);
void wait_flag(const Call& call, Pipe from, Pipe to, int id);
void pipe_barrier(const Call& call, Pipe pipe);

// What InitSocState does, and so a TPipe when it is made or Reset.
void reset_modes();

// The lowest id that is not reserved.
int next_event_id(const Call& call, Pipe from, Pipe to, bool reserve);
void release_event_id(const Call& call, Pipe from, Pipe to, int id);

void sync_all(const Call& call, bool vector_cores_only);
void sync_all_through_gm(const Call& call, const View& counters, const View& scratch, int cores);
void set_cross_core_flag(const Call& call, int mode, Pipe pipe, int id);
void wait_cross_core_flag(const Call& call, int id);
void set_block_flag(const Call& call, int block, int id);
void wait_block_flag(const Call& call, int block, int id);
// CANN passes a block's flag through 32 bytes of GM, which must start as zero, and of UB.
void use_block_flag_memory(const Call& call, const View& flag, const View& scratch, bool sets);
// And the turns of all blocks through as many for each.
void use_turn_memory(const Call& call, const View& counters, const View& scratch);

// The id of set_block_flag that passes the turn on. The last of these is never waited for.
constexpr int kNextBlockEvent = 255;

constexpr int event_code(pipe_t from, pipe_t to) { return from << 4 | to; }

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

using TEventID = int8_t;

// In CANN's order, since kernels cast them to numbers and back.
// clang-format off
#define COMM_OPS_SIM_EVENTS(X)                                                           \
  X(MTE2, MTE1) X(MTE1, MTE2) X(MTE1, M) X(M, MTE1) X(MTE2, V) X(V, MTE2)                \
  X(MTE3, V) X(V, MTE3) X(M, V) X(V, M) X(V, V) X(MTE3, MTE1)                            \
  X(MTE1, MTE3) X(MTE1, V) X(MTE2, M) X(M, MTE2) X(V, MTE1) X(M, FIX)                    \
  X(FIX, M) X(MTE3, MTE2) X(MTE2, MTE3) X(S, V) X(V, S) X(S, MTE2)                       \
  X(MTE2, S) X(S, MTE3) X(MTE3, S) X(MTE2, FIX) X(FIX, MTE2) X(FIX, S)                   \
  X(M, S) X(FIX, MTE3) X(MTE1, FIX) X(FIX, MTE1) X(FIX, FIX)
// clang-format on

#define COMM_OPS_SIM_EVENT(from, to) from##_##to,
enum class HardEvent : uint8_t { COMM_OPS_SIM_EVENTS(COMM_OPS_SIM_EVENT) MAX };
#undef COMM_OPS_SIM_EVENT

}  // namespace AscendC

namespace comm_ops::sim {

// The event_code of the event's two pipes.
COMM_OPS_SIM_ANNOUNCED constexpr int pipes_of(AscendC::HardEvent event) {
#define COMM_OPS_SIM_EVENT(from, to)    \
  case AscendC::HardEvent::from##_##to: \
    return event_code(PIPE_##from, PIPE_##to);
  switch (event) {
    COMM_OPS_SIM_EVENTS(COMM_OPS_SIM_EVENT)
    default:
      return 0xff;
  }
#undef COMM_OPS_SIM_EVENT
#undef COMM_OPS_SIM_EVENTS
}
constexpr Pipe source_of(AscendC::HardEvent event) { return Pipe(pipes_of(event) >> 4); }
constexpr Pipe target_of(AscendC::HardEvent event) { return Pipe(pipes_of(event) & 15); }

}  // namespace comm_ops::sim

namespace AscendC {

template <HardEvent kEvent>
void SetFlag(int32_t id, sim::Site site = sim::Site()) {
  sim::set_flag({"SetFlag", site}, sim::source_of(kEvent), sim::target_of(kEvent), id);
}

template <HardEvent kEvent>
void WaitFlag(int32_t id, sim::Site site = sim::Site()) {
  sim::wait_flag({"WaitFlag", site}, sim::source_of(kEvent), sim::target_of(kEvent), id);
}

template <pipe_t kPipe>
void PipeBarrier(sim::Site site = sim::Site()) {
  static_assert(kPipe != PIPE_S, "PipeBarrier<PIPE_S> is invalid: the scalar pipe orders itself");
  sim::pipe_barrier({"PipeBarrier", site}, sim::Pipe(kPipe));
}

enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <MemDsbT>
void DataSyncBarrier(sim::Site site = sim::Site()) {
  sim::pipe_barrier({"DataSyncBarrier", site}, sim::Pipe::kS);
}

template <pipe_t kFrom, pipe_t kTo>
struct TQueSync {
  void SetFlag(TEventID id, sim::Site site = sim::Site()) {
    sim::set_flag({"SetFlag", site}, sim::Pipe(kFrom), sim::Pipe(kTo), id);
  }
  void WaitFlag(TEventID id, sim::Site site = sim::Site()) {
    sim::wait_flag({"WaitFlag", site}, sim::Pipe(kFrom), sim::Pipe(kTo), id);
  }
};

template <bool kVectorCoresOnly = true>
void SyncAll(sim::Site site = sim::Site()) {
  sim::sync_all({"SyncAll", site}, kVectorCoresOnly);
}

template <bool kVectorCoresOnly = true>
void SyncAll(const GlobalTensor<int32_t>& counters, const LocalTensor<int32_t>& scratch,
             int32_t usedCores = 0, sim::Site site = sim::Site()) {
  sim::sync_all_through_gm({"SyncAll", site}, counters.view(), scratch.view(), usedCores);
}

#define COMM_OPS_SIM_BLOCK_FLAG(Name, sets, function)                                      \
  template <bool kVectorCoresOnly = true>                                                  \
  void Name(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& scratch,       \
            int32_t block, int32_t id, sim::Site site = sim::Site()) {                     \
    const int64_t flag = GetBlockNum() * (kVectorCoresOnly ? 1 : 2) * id + block;          \
    sim::use_block_flag_memory({#Name, site}, flags.view(8 * flag), scratch.view(), sets); \
    sim::function({#Name, site}, block, id);                                               \
  }
COMM_OPS_SIM_BLOCK_FLAG(IBSet, true, set_block_flag)
COMM_OPS_SIM_BLOCK_FLAG(IBWait, false, wait_block_flag)
#undef COMM_OPS_SIM_BLOCK_FLAG

// Between WaitPreBlock and NotifyNextBlock, the blocks take turns in order. As in CANN, the number
// of the round is kept in UB after a block of 32 bytes for each core.
inline void InitDetermineComputeWorkspace(COMM_OPS_LAX_CONST GlobalTensor<int32_t>&,
                                          COMM_OPS_LAX_CONST LocalTensor<int32_t>& scratch,
                                          sim::Site site = sim::Site()) {
  if (sim::this_core().is_cube) return;
  PipeBarrier<PIPE_ALL>(site);
  scratch.SetValue(8 * GetBlockNum(), 1, site);
}

inline void WaitPreBlock(COMM_OPS_LAX_CONST GlobalTensor<int32_t>& counters,
                         COMM_OPS_LAX_CONST LocalTensor<int32_t>& scratch,
                         sim::Site site = sim::Site()) {
  if (sim::this_core().is_cube) return;
  sim::use_turn_memory({"WaitPreBlock", site}, counters.view(), scratch.view());
  if (scratch.GetValue(8 * GetBlockNum(), site) == 1 && GetBlockIdx() == 0) return;
  sim::wait_block_flag({"WaitPreBlock", site}, (GetBlockIdx() + GetBlockNum() - 1) % GetBlockNum(),
                       sim::kNextBlockEvent);
}

inline void NotifyNextBlock(COMM_OPS_LAX_CONST GlobalTensor<int32_t>&,
                            COMM_OPS_LAX_CONST LocalTensor<int32_t>& scratch,
                            sim::Site site = sim::Site()) {
  if (sim::this_core().is_cube) return;
  sim::set_block_flag({"NotifyNextBlock", site}, GetBlockIdx(), sim::kNextBlockEvent);
  scratch.SetValue(8 * GetBlockNum(), scratch.GetValue(8 * GetBlockNum(), site) + 1, site);
}

template <uint8_t kMode, pipe_t kPipe>
void CrossCoreSetFlag(uint16_t id, sim::Site site = sim::Site()) {
  static_assert(kMode <= 2 || (kMode == 4 && sim::kIsA5),
                "CrossCoreSetFlag takes modes 0, 1 and 2, and on ascend950 also 4");
  sim::set_cross_core_flag({"CrossCoreSetFlag", site}, kMode, sim::Pipe(kPipe), id);
}

template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, sim::Site site = sim::Site()) {
  sim::wait_cross_core_flag({"CrossCoreWaitFlag", site}, id);
}

}  // namespace AscendC

// The compiler's own spellings, which older kernels use.
inline void set_flag(pipe_t from, pipe_t to, int id,
                     AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::set_flag({"set_flag", site}, AscendC::sim::Pipe(from), AscendC::sim::Pipe(to), id);
}
inline void wait_flag(pipe_t from, pipe_t to, int id,
                      AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::wait_flag({"wait_flag", site}, AscendC::sim::Pipe(from), AscendC::sim::Pipe(to),
                          id);
}
inline void pipe_barrier(pipe_t pipe, AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::sim::pipe_barrier({"pipe_barrier", site}, AscendC::sim::Pipe(pipe));
}
