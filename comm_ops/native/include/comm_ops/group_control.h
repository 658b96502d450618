// Keeping a group's ranks in step, and ending their waits. Plain C, like extensions.h.
#pragma once

#include "comm_ops/extensions.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- Calls that this rank does not make

// Counts one call that this rank was to make and will not. It never waits. If all ranks count it,
// the communicator stays usable. If some rank makes the call, that fails with `reason`, and the
// communicator is broken.
ACL_FUNC_VISIBILITY aclError commOpsCommRefuse(HcclComm comm, const char* reason);
// Takes part in the call that peers make, only to fail it with `reason`. Their error is
// ACLNN_ERR_PARAM_INVALID and blames this rank, and the communicator stays usable. `call` names the
// operator. Like the call itself it waits for the peers, behind the work that this rank has queued.
// It returns 0 once they know.
ACL_FUNC_VISIBILITY aclError commOpsCommReject(HcclComm comm, const char* call, const char* reason);
// Non-zero (the default): the runtime counts each call that it refuses, or that fails. Zero: only
// commOpsCommRefuse counts. That is for trying stage one on some ranks, and for callers that have
// checks of their own.
ACL_FUNC_VISIBILITY aclError commOpsCommCountRefusals(HcclComm comm, int32_t enabled);
// Breaks the communicator for all ranks, and blames this one. Any thread may call it.
ACL_FUNC_VISIBILITY aclError commOpsCommAbort(HcclComm comm, const char* reason);

// ---- Telling like calls apart

// The caller writes `place` and `thread`; a call reads them when it starts to run.
typedef struct {
  uint64_t callNumber;  // of the call that began last; the runtime writes it
  // Any number that names the call, such as its place in a graph. Ranks must agree on it.
  uint64_t place;
  // Names the calling thread alike on all ranks. 0 matches any; two others break the communicator.
  uint64_t thread;
} CommOpsCallNotes;
// The notes start as zeros, and stay valid memory after the communicator is gone.
ACL_FUNC_VISIBILITY aclError commOpsCommGetNotes(HcclComm comm, CommOpsCallNotes** notes);

// ---- Ending waits

// How long this communicator's waits may see no progress, unless commOpsSetTimeout or
// HCCL_EXEC_TIMEOUT says; 0 is for ever. Messages call it `setting`.
ACL_FUNC_VISIBILITY aclError commOpsCommSetTimeout(HcclComm comm, double seconds,
                                                   const char* setting);

// While the process's main thread waits in the runtime, it calls `check` every 0.1 s or sooner. A
// result other than 0 ends the wait with an error, and breaks the communicator that it was for.
// NULL removes the check.
ACL_FUNC_VISIBILITY void commOpsSetInterruptCheck(int32_t (*check)(void));

// ---- An engine whose waits can end early

// As CommOpsCollective, but it stores its result. A function that is cut short, as a Python one is
// by a signal, stores nothing, and has then failed.
typedef void (*CommOpsEngineCollective)(const void* send, void* receive, uint64_t bytes,
                                        int32_t* result);
enum { COMM_OPS_ENGINE_INTERRUPTED = 3 };

typedef struct {
  CommOpsEngineCollective allGather;
  CommOpsEngineCollective allToAll;
  // May be NULL. Puts a text where all ranks can find it, without waiting for any of them. It may
  // replace earlier ones.
  void (*postNotice)(const char* notice);
  int32_t allowSharedMemory;
  // Unless `timeoutSetting` is NULL, as for commOpsCommSetTimeout. It holds for joining too.
  double timeoutSeconds;
  const char* timeoutSetting;
} CommOpsEngine;

// As commOpsCommInitEngine.
ACL_FUNC_VISIBILITY aclError commOpsCommJoin(uint32_t rankCount, uint32_t rank,
                                             const CommOpsEngine* engine, HcclComm* comm);
// Sends sendBytes[r] bytes to each rank r, and receives receiveBytes[r] from it. In each buffer the
// blocks follow each other in rank order. All sizes are multiples of 8, a rank's own are 0, and
// each list adds up to at most 1 GiB. The result is as for CommOpsEngineCollective.
typedef void (*CommOpsEngineUnevenCollective)(const void* send, const uint64_t* sendBytes,
                                              void* receive, const uint64_t* receiveBytes,
                                              int32_t* result);
// Gives the communicator's engine an uneven all-to-all, between calls. Unless all ranks do so,
// uneven exchanges go through allToAll, with every block padded to the longest.
ACL_FUNC_VISIBILITY aclError commOpsCommSetUnevenAllToAll(HcclComm comm,
                                                          CommOpsEngineUnevenCollective allToAll);
// A collective that has to wait calls this now and then, with the latest notice or NULL. Unless
// that gives 0, it stores the result and returns, and must not touch its buffers again.
ACL_FUNC_VISIBILITY int32_t commOpsEnginePoll(const char* notice);

#ifdef __cplusplus
}
#endif
