// How the CPU kernels of this process run their passes, in plain C for ctypes. No setting changes a
// result, so ranks may differ. A function that fails leaves the reason in aclGetRecentErrMsg.
#pragma once

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

// Those that this processor runs, widest first, with ", " between them.
ACL_FUNC_VISIBILITY const char* commOpsInstructionSets(void);
// The one in use: what was set, or else COMM_OPS_INSTRUCTION_SET, or else the widest. NULL if the
// variable is bad. A name keeps its address.
ACL_FUNC_VISIBILITY const char* commOpsInstructionSet(void);
// NULL undoes it. Not while a kernel is running.
ACL_FUNC_VISIBILITY aclError commOpsSetInstructionSet(const char* name);

// The names in variant.h, with ", " between them.
ACL_FUNC_VISIBILITY const char* commOpsPassVariants(void);
// Passes of any size then run this variant, or "cached" if they lack it, and nothing is timed. ""
// lets them choose, and NULL goes back to COMM_OPS_PASS_VARIANT.
ACL_FUNC_VISIBILITY aclError commOpsForcePassVariant(const char* name);
// What the calling thread's passes have chosen, one for each placement, the latest used first. It
// is JSON, valid until this thread asks again:
//   {"version": 1, "choices": [{"name": "copy_add", "bytes": 8388608, "threads": 1,
//     "variant": "backward", "rounds": 2}]}
// "bytes" are those that one call reads and writes, and "rounds" counts finished rounds of trials.
ACL_FUNC_VISIBILITY const char* commOpsPassChoices(void);
// On all threads.
ACL_FUNC_VISIBILITY void commOpsForgetPassChoices(void);

// An OpenMP runtime, on whose threads large passes run. Python gives torch's.
typedef struct {
  int (*threadCount)(void);  // that of the next team, asked before each large pass
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags);  // as GOMP's
  int (*threadNumber)(void);
  int (*teamSize)(void);
  // The cores that the job may use on this host, and its ranks there as far as they are known.
  uint32_t hostCores, hostRanks;
} CommOpsThreadPool;

// NULL leaves passes one thread. So does a fork, in the child.
ACL_FUNC_VISIBILITY void commOpsUseThreadPool(const CommOpsThreadPool* pool);
// How many threads a large pass of the calling thread would get now.
ACL_FUNC_VISIBILITY uint32_t commOpsPassThreads(void);

#ifdef __cplusplus
}
#endif
