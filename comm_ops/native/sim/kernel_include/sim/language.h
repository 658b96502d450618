// What CANN's compiler builds in: qualifiers, pipes, positions, and which core this is.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "comm_ops_chip/as_cann.h"
#include "sim/hooks.h"
#include "sim/numbers.h"
#include "sim/storage_types.h"

#define __aicore__
#define __global__
#define __host__
#define __host_aicore__
#define __vector__
#define __cube__
#define __mix__(...)
#define __schedmode__(...)
#define __kfc_workspace__
#define __sync_alias__
#define __check_sync_alias__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __gm__
#define __ubuf__
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __forceinline__ inline
#define GM_ADDR uint8_t*
#define UB_ADDR uint8_t*
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

// CANN compiles a kernel once for each kind of core. Here one compilation serves both.
#define g_coreType (::comm_ops::sim::this_core().is_cube ? ::AscendC::AIC : ::AscendC::AIV)
#define ASCEND_IS_AIC (::comm_ops::sim::this_core().is_cube)
#define ASCEND_IS_AIV (!::comm_ops::sim::this_core().is_cube)
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC

using half = comm_ops::sim::Half;
using bfloat16_t = comm_ops::sim::Bfloat16;
using float32_t = float;
using float16_t = half;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };

enum event_t : int32_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7,
};

enum KernelMetaType : uint8_t {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
  // Of older chips. Kernels name them in branches for those.
  KERNEL_TYPE_AICORE,
  KERNEL_TYPE_VECTORCORE,
  KERNEL_TYPE_MIX_AICORE,
  KERNEL_TYPE_MIX_VECTOR_CORE,
};

// The modes that an operator can be built for. The simulator builds none of them.
namespace impl_mode {
constexpr uint64_t HIGH_PERFORMANCE = 0, HIGH_PRECISION = 0, SUPPORT_OUT_OF_BOUND_INDEX = 0;
constexpr uint64_t ENABLE_FLOAT32_EXECUTION = 0, ENABLE_HI_FLOAT32_EXECUTION = 0, KEEP_FP16 = 0;
}  // namespace impl_mode
#define IMPL_MODE_IS(mode) constexpr(impl_mode::mode == 1)

namespace comm_ops::sim {

#ifdef __NPU_ARCH__
constexpr ChipFacts kThisChip = chip_of_architecture(__NPU_ARCH__);
#else
constexpr ChipFacts kThisChip = kChips[0];
#endif
constexpr bool kIsA5 = kThisChip.architecture == 3510;

template <class T>
constexpr bool chip_takes(unsigned on_a2, unsigned a5_adds = 0) {
  return (kTypes<T> & (kIsA5 ? on_a2 | a5_adds : on_a2)) != 0;
}

#define COMM_OPS_SIM_REQUIRE(api, T, ...)                    \
  static_assert(::comm_ops::sim::chip_takes<T>(__VA_ARGS__), \
                #api " does not take this element type on this SoC; Cast to one that it takes")

// A parameter that takes its type from the other arguments.
template <class T>
using Same = typename std::enable_if<true, T>::type;

template <class...>
constexpr bool kNever = false;

// For a directly launched kernel that names the system's workspace itself.
__attribute__((visibility("default"))) void use_system_workspace(uint8_t* workspace);

}  // namespace comm_ops::sim

namespace AscendC {

namespace sim = ::comm_ops::sim;

constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr uint32_t CACHE_LINE_SIZE = 64;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = sim::kThisChip.kernel_ub_kib * 1024;
constexpr uint32_t TOTAL_UB_SIZE = sim::kThisChip.bytes_of(sim::Space::kUb);

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  SHM = SPM,
  TSCM,
  C2PIPE2GM,
  C2PIPE2LOCAL,
  MAX,
};
using QuePosition = TPosition;

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
};

inline int64_t GetBlockIdx() { return sim::this_core().block; }
inline int64_t GetBlockNum() { return sim::this_core().block_count; }
inline int64_t GetSubBlockIdx() { return sim::this_core().sub_block; }
inline int64_t GetSubBlockNum() { return sim::this_core().sub_block_count; }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

// The launch has already moved the kernel's workspace argument past the system's part.
inline GM_ADDR GetUserWorkspace(GM_ADDR) {
  return sim::this_core().system_workspace + sim::this_core().system_workspace_bytes;
}
#ifdef COMM_OPS_DIRECT_LAUNCH
inline void SetSysWorkspaceForce(GM_ADDR workspace) { sim::use_system_workspace(workspace); }
#else
inline void SetSysWorkspaceForce(GM_ADDR) {}
#endif
inline void SetSysWorkspace(GM_ADDR workspace) {
  if (sim::this_core().system_workspace == nullptr) SetSysWorkspaceForce(workspace);
}
inline void SetSysWorkSpacePtr(GM_ADDR workspace) { SetSysWorkspaceForce(workspace); }

// The simulated cores find each other's flags without this address.
inline void SetSyncBaseAddr(uint64_t) {}

}  // namespace AscendC

inline GM_ADDR GetSysWorkSpacePtr() { return comm_ops::sim::this_core().system_workspace; }
#ifndef COMM_OPS_AS_CANN
namespace AscendC {
using ::GetSysWorkSpacePtr;
}
#endif

// Objects and not macros, since kernels also give these names to variables of their own.
constexpr struct {
  operator int64_t() const { return AscendC::GetBlockIdx() / AscendC::GetSubBlockNum(); }
} block_idx;
constexpr struct {
  operator int64_t() const { return AscendC::GetBlockNum(); }
} block_num;

inline void set_ffts_base_addr(uint64_t) {}
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }
