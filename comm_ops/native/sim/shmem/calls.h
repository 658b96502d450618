// What all calls of shmem share, in a kernel and on the host.
#pragma once

#include "core/instruction.h"
#include "core/symmetric_heap.h"
#include "sim/shmem/transfers.h"

namespace comm_ops::sim::shmem {

// Every call in a kernel starts here. It stops the kernel if shmem is not initialised.
SymmetricHeap& enter_shmem(const Call& call);
// Where another rank has this part of the own heap. It stops the kernel if there is no such place.
View on_rank(const Call& call, View own, int pe);

// Runs a host call. If it throws, the reason goes to stderr and aclGetRecentErrMsg, since programs
// seldom look at what shmem returns. The result is an aclshmem_error_code_t.
int host_call(const Call& call, const std::function<void()>& body);
std::shared_ptr<SymmetricHeap> require_heap();
// Runs `work` on a core. Throws if that fails.
void run_now(SymmetricHeap& heap, const Call& call, const std::function<void()>& work,
             std::vector<GlobalBuffer> reachable = {});
// The same, after all that the device has queued.
void run_after_streams(SymmetricHeap& heap, const Call& call, const std::function<void()>& work,
                       std::vector<GlobalBuffer> reachable = {});
// For a call that both may make, which has been made on the host. `memory` is its local operand.
void run_from_host(const Call& call, const std::function<void()>& work,
                   const void* memory = nullptr);

// A store past the cache, which a wait for it can tell from the stores before and after it.
void store_flag(const Call& call, const View& word, int32_t value);
// As look_at, but a deadlock's report says `awaited`.
void wait_for_flag(const Call& call, const View& word, int32_t least, const std::string& awaited);

// On a core, for the host's collective calls: a barrier of all ranks, which also compares what each
// says that it does. Empty if they agree, else the difference.
std::string agree_with_peers(const Call& call, const std::string& action);

}  // namespace comm_ops::sim::shmem
