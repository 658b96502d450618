// Parts of shmem that the simulator lacks. Using one is a build error that names it.
#pragma once

#include "sim/shmem/signals.h"

#define COMM_OPS_SHMEM_LACKS(Function, remedy)                                        \
  template <class = void, auto..., class... Arguments>                                \
  int Function(const Arguments&...) {                                                 \
    static_assert(comm_ops::sim::kNever<Arguments...>,                                \
                  #Function " is a part of shmem that the simulator lacks; " remedy); \
    return 0;                                                                         \
  }

#define COMM_OPS_SHMEM_ENGINE(engine)                                             \
  COMM_OPS_SHMEM_LACKS(aclshmemx_##engine##_put_nbi, "use aclshmemx_mte_put_nbi") \
  COMM_OPS_SHMEM_LACKS(aclshmemx_##engine##_get_nbi, "use aclshmemx_mte_get_nbi") \
  COMM_OPS_SHMEM_LACKS(aclshmemx_##engine##_quiet, "use aclshmem_quiet")
COMM_OPS_SHMEM_ENGINE(sdma)
COMM_OPS_SHMEM_ENGINE(udma)
#undef COMM_OPS_SHMEM_ENGINE

#define COMM_OPS_SHMEM_ON_STREAM(call) \
  COMM_OPS_SHMEM_LACKS(aclshmemx_##call##_on_stream, "launch a kernel that makes the call")
COMM_OPS_SHMEM_ON_STREAM(putmem)
COMM_OPS_SHMEM_ON_STREAM(getmem)
COMM_OPS_SHMEM_ON_STREAM(quiet)
COMM_OPS_SHMEM_ON_STREAM(signal_op)
COMM_OPS_SHMEM_ON_STREAM(signal_wait_until)
#undef COMM_OPS_SHMEM_ON_STREAM

#define COMM_OPS_SHMEM_ATOMIC(call) \
  COMM_OPS_SHMEM_LACKS(call, "use a signal, or an atomic_add of up to 32 bits")
#define COMM_OPS_SHMEM_SET(call) COMM_OPS_SHMEM_LACKS(call, "loop over the words with _test")
#define COMM_OPS_SHMEM_OF_TYPE(Name)                           \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_fetch)        \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_fetch_add)    \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_fetch_inc)    \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_inc)          \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_set)          \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_swap)         \
  COMM_OPS_SHMEM_ATOMIC(aclshmem_##Name##_atomic_compare_swap) \
  COMM_OPS_SHMEM_SET(aclshmem_##Name##_wait_until_any)         \
  COMM_OPS_SHMEM_SET(aclshmem_##Name##_wait_until_some)        \
  COMM_OPS_SHMEM_SET(aclshmem_##Name##_test_any)               \
  COMM_OPS_SHMEM_SET(aclshmem_##Name##_test_some)
COMM_OPS_SHMEM_OF_TYPE(int32)
COMM_OPS_SHMEM_OF_TYPE(uint32)
COMM_OPS_SHMEM_OF_TYPE(int64)
COMM_OPS_SHMEM_OF_TYPE(uint64)
#undef COMM_OPS_SHMEM_OF_TYPE
#undef COMM_OPS_SHMEM_SET
#undef COMM_OPS_SHMEM_ATOMIC
#undef COMM_OPS_SHMEM_LACKS
