// What CANN's compiler gives a source before its first line, in each of the passes.
#pragma once

#include <assert.h>

#include "comm_ops_direct/launch.h"
#include "sim/language.h"

// The build reads these words, and then removes them.
#undef __global__
#undef __vector__
#undef __cube__
#undef __mix__
#undef __kfc_workspace__
#define __global__ __global__
#define __vector__ __vector__
#define __cube__ __cube__
#define __mix__(...) __mix__(__VA_ARGS__)
#define __kfc_workspace__ __kfc_workspace__

constexpr uint64_t ASC_L1_SIZE = comm_ops::sim::kThisChip.bytes_of(comm_ops::sim::Space::kL1) -
                                 comm_ops::sim::kThisChip.message_bytes;
constexpr uint64_t ASC_L0A_SIZE = comm_ops::sim::kThisChip.bytes_of(comm_ops::sim::Space::kL0a);
constexpr uint64_t ASC_L0B_SIZE = comm_ops::sim::kThisChip.bytes_of(comm_ops::sim::Space::kL0b);
constexpr uint64_t ASC_L0C_SIZE = comm_ops::sim::kThisChip.bytes_of(comm_ops::sim::Space::kL0c);
constexpr uint64_t ASC_BT_SIZE = comm_ops::sim::kThisChip.bytes_of(comm_ops::sim::Space::kBias);

#define COMM_OPS_JOINED(a, b) a##b
#define COMM_OPS_NUMBERED(name, number) COMM_OPS_JOINED(name, number)

#ifdef COMM_OPS_HOST_PASS
#undef __aicore__
#undef __host__
#define __aicore__ __aicore__
#define __host__ __host__
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define __BLOCK_LOCAL__
// With no __NPU_ARCH__, the host may get the branch that is meant for ascend950.
#define __simd_vf__ __aicore__
#define __simd_callee__ __aicore__
#define __simt_vf__ __aicore__
#define __simt_callee__ __aicore__
#else
#include "comm_ops_kernel/block_local.h"
#include "sim/views.h"
// The build finds this variable in the object file, and reads the type from its size.
#define KERNEL_TASK_TYPE_DEFAULT(type)                                           \
  __attribute__((used)) static const char COMM_OPS_NUMBERED(comm_ops_task_type_, \
                                                            __LINE__)[(type) + 1] = {};
#endif
// The build has no use for it, as a direct launch passes its tiling as any other argument.
#define REGISTER_TILING_DEFAULT(...)

#ifdef COMM_OPS_CORE_KIND_IS_FIXED
#include "comm_ops_kernel/core_kind.h"
#endif

// CANN's compiler has one type by both names. A macro, since GCC has another of this one on
// aarch64.
#define __fp16 ::comm_ops::sim::Half
