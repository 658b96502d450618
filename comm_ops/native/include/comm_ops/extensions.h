// What this runtime offers beyond the vendor's ABI, in plain C for ctypes. A function that returns
// aclError gives 0, or a code with the reason in aclGetRecentErrMsg.
#pragma once

#include "aclnn/acl_meta.h"
#include "hccl/hccl.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Settings of the process

// Non-zero: behave like a card. Streams run their work on a thread of their own, and fresh device
// memory is filled with 0xff. Zero (the default, unless COMM_OPS_DEVICE=sim): work runs inside the
// call that submits it. It applies to streams and memory made afterwards.
ACL_FUNC_VISIBILITY void commOpsSetSimulation(int32_t enabled);
// For example ("ascend910b", 40). 0 cores: the family's usual number.
ACL_FUNC_VISIBILITY aclError commOpsSetSoc(const char* name, uint32_t vectorCores);
// How long a wait may see no progress; 0 is for ever. The default is HCCL_EXEC_TIMEOUT, or 60.
ACL_FUNC_VISIBILITY aclError commOpsSetTimeout(double seconds);

// The matrix product that CPU kernels call. They define its arguments. It returns 0 on success.
typedef struct CommOpsGemmArguments CommOpsGemmArguments;
typedef int32_t (*CommOpsGemm)(const CommOpsGemmArguments* arguments);
ACL_FUNC_VISIBILITY void commOpsSetGemm(CommOpsGemm gemm);
ACL_FUNC_VISIBILITY CommOpsGemm commOpsGetGemm(void);

// ---- Communicators over an existing engine (gloo, MPI)

// Moves `bytes` (never 0) per pair of ranks; `receive` holds one block per rank. It is called on
// the thread that runs the stream's work, and gives up after timeoutSeconds unless that is 0.
// It returns 0, or COMM_OPS_ENGINE_TIMEOUT or COMM_OPS_ENGINE_FAILED after commOpsRecordError.
typedef int32_t (*CommOpsCollective)(const void* send, void* receive, uint64_t bytes,
                                     double timeoutSeconds);
enum { COMM_OPS_ENGINE_FAILED = 1, COMM_OPS_ENGINE_TIMEOUT = 2 };

// Collective. The ranks find out through allGather whether they can really share memory. If so
// (and allowSharedMemory is set on all), the callbacks are not used again. Otherwise all data goes
// through them, and they must live as long as the communicator. Free it with HcclCommDestroy.
ACL_FUNC_VISIBILITY aclError commOpsCommInitEngine(uint32_t rankCount, uint32_t rank,
                                                   CommOpsCollective allGather,
                                                   CommOpsCollective allToAll,
                                                   int32_t allowSharedMemory, HcclComm* comm);
// 1 or 0; -1 for a bad handle.
ACL_FUNC_VISIBILITY int32_t commOpsCommSharesMemory(HcclComm comm);
// Numbers this rank's next call; later ones count on from it. Ranks compare their numbers.
ACL_FUNC_VISIBILITY aclError commOpsCommSetCallNumber(HcclComm comm, uint64_t number);
// For callbacks: says why they are about to return a failure.
ACL_FUNC_VISIBILITY void commOpsRecordError(const char* message);

// ---- Watching, from any thread

// Grows with every exchange, finished kernel and note of progress in this process.
ACL_FUNC_VISIBILITY uint64_t commOpsProgress(void);
// Tells waiting peers that this process is slow, not hung.
ACL_FUNC_VISIBILITY void commOpsNoteProgress(void);
// JSON, valid until this thread asks again:
//   {"version": 1, "communicators": [{"name": "...", "rank": 0, "size": 2, "shares_memory": true,
//     "call": 7, "operator": "AllGatherAdd", "in_call": true, "exchanges": 12, "waiting_for": [1],
//     "fault": null}]}
// "exchanges" counts those entered. Between hosts "waiting_for" is empty: blame the rank with the
// fewest. "fault" is what broke the communicator, or else why its last call failed on all ranks:
//   {"kind": "disagreement" | "rejection" | "refusal" | "timeout" | "death" | "abort" | "link" |
//    "interrupt", "culprits": [1], "field": "shape of a", "message": "..."}
ACL_FUNC_VISIBILITY const char* commOpsStatus(void);

// ---- Both stages in one foreign call

typedef struct CommOpsPreparedCall CommOpsPreparedCall;

// Remembers a call of aclnn<Op>GetWorkspaceSize and aclnn<Op>. `words` are stage one's pointer and
// integer arguments in order, without the last two; `reals` are its double arguments in order.
// `tensors` are the aclTensors among them whose addresses may change. They, and all that the words
// point at, must outlive the prepared call.
ACL_FUNC_VISIBILITY aclError commOpsPrepareCall(void* stageOne, void* stageTwo,
                                                const uint64_t* words, uint32_t wordCount,
                                                const double* reals, uint32_t realCount,
                                                aclTensor* const* tensors, uint32_t tensorCount,
                                                aclrtStream stream, CommOpsPreparedCall** call);
// Runs it to the end, with a workspace of its own. `addresses` has the storage of each of
// `tensors`; NULL keeps them. Stage one runs only the first time and when an address changes.
// One thread at a time.
ACL_FUNC_VISIBILITY aclError commOpsRunCall(CommOpsPreparedCall* call, void* const* addresses);
ACL_FUNC_VISIBILITY void commOpsDestroyCall(CommOpsPreparedCall* call);

#ifdef __cplusplus
}
#endif
