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
// variable is bad.
ACL_FUNC_VISIBILITY const char* commOpsInstructionSet(void);
// NULL undoes it. Not while a kernel is running.
ACL_FUNC_VISIBILITY aclError commOpsSetInstructionSet(const char* name);

#ifdef __cplusplus
}
#endif
