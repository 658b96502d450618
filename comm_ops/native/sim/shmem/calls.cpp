#include "shmem/calls.h"

#include <cstdio>

#include "comm_ops/device.h"
#include "comm_ops/symmetric.h"
#include "direct/failures.h"

namespace comm_ops::sim::shmem {
namespace {

// A launch has failed, and that has been shown.
struct ReportedFailure : Error {
  using Error::Error;
};

int shmem_code_of(int code) {
  if (code < 0) return code;
  return code == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT ? ACLSHMEM_TIMEOUT_ERROR : ACLSHMEM_INNER_ERROR;
}

}  // namespace

SymmetricHeap& enter_shmem(const Call& call) {
  Core& core = enter(call);
  Job& job = core.machine->job;
  if (job.heap() == nullptr) {
    core.fail("shmem-usage", call,
              format(job.links().empty()
                         ? "%s needs shmem: call aclshmemx_init_attr before the launch, and see "
                           "that it returns 0"
                         : "%s is in a kernel with an Hccl group, and the simulator gives a "
                           "kernel either groups or shmem",
                     call.api));
  }
  job.require_peers();
  return *job.heap();
}

View on_rank(const Call& call, View own, int pe) {
  const SymmetricHeap& heap = enter_shmem(call);
  if (pe < 0 || pe >= heap.size()) {
    running_core->fail(
        "shmem-usage", call,
        format("%s is given pe %d, but the pes go from 0 to %d", call.api, pe, heap.size() - 1));
  }
  if (const int owner = heap.owner_of(own.data); owner != heap.rank()) {
    running_core->fail("shmem-usage", call,
                       format(owner < 0 ? "%s needs an address from shmem_malloc for the side that "
                                          "is on pe %d, and is given another"
                                        : "%s is given an address from shmem_ptr; pass this rank's "
                                          "own, which it turns into that of pe %d",
                              call.api, pe));
  }
  own.data = heap.base(pe) + (own.data - heap.base(heap.rank()));
  return own;
}

int host_call(const Call& call, const std::function<void()>& body) {
  if (running_core != nullptr) {
    fail_core(call, "shmem-usage", "%s is a call for the host, and a kernel makes it", call.api);
  }
  try {
    body();
    return ACLSHMEM_SUCCESS;
  } catch (const ReportedFailure& failure) {
    return shmem_code_of(record_error(failure.code(), failure.what()));
  } catch (const Error& error) {
    const std::string line = call.site.line ? line_of(call.site) + ": " : "";
    const std::string message = line + call.api + ": " + error.what();
    if (error.code() != ACLSHMEM_MALLOC_FAILED) {
      direct::note_failure(message);
    } else if (!current_settings().collect_findings) {
      // The program may get by with less.
      std::fprintf(stderr, "comm-ops: %s\n", message.c_str());
    }
    return shmem_code_of(record_error(error.code(), message));
  }
}

std::shared_ptr<SymmetricHeap> require_heap() {
  if (auto heap = SymmetricHeap::current()) return heap;
  throw Error(ACLSHMEM_NOT_INITED,
              "shmem is not initialised; call aclshmemx_init_attr, and see that it returns 0");
}

void run_now(SymmetricHeap& heap, const Call& call, const std::function<void()>& work,
             std::vector<GlobalBuffer> reachable) {
  const LaunchOutcome outcome = heap.run_for_host(call, work, std::move(reachable));
  if (outcome.error == 0) return;
  direct::note_failure(outcome.is_finding ? "" : call.api + (": " + outcome.message));
  throw ReportedFailure(outcome.error, outcome.message);
}

void run_after_streams(SymmetricHeap& heap, const Call& call, const std::function<void()>& work,
                       std::vector<GlobalBuffer> reachable) {
  // Ranks would otherwise disagree about whether this call or a queued kernel comes first.
  wait_for_queued_work(heap.device);
  run_now(heap, call, work, std::move(reachable));
}

void run_from_host(const Call& call, const std::function<void()>& work, const void* memory) {
  host_call(call, [&] {
    std::vector<GlobalBuffer> reachable;
    if (const std::optional<Allocation> block = find_allocation(memory)) {
      reachable.push_back(
          {"the block from aclrtMalloc", block->start, block->bytes, Role::kMemory});
    }
    const auto work_to_its_end = [&] {
      work();
      quiet(call);
    };
    run_after_streams(*require_heap(), call, work_to_its_end, std::move(reachable));
  });
}

}  // namespace comm_ops::sim::shmem
