// Times the runtime by itself on two pinned processes. Rank 0 prints "name nanoseconds" lines.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "comm_ops/call.h"
#include "comm_ops/executor.h"
#include "hccl/hccl.h"

using namespace comm_ops;

namespace {

constexpr uint64_t kShardBytes = 8 * 256 * 2;
uint32_t rank;

void check(int32_t code) {
  if (code == 0) return;
  std::fprintf(stderr, "%d: %s\n", code, aclGetRecentErrMsg());
  std::exit(1);
}

void pin_to_own_core() {
  cpu_set_t allowed, chosen;
  sched_getaffinity(0, sizeof allowed, &allowed);
  CPU_ZERO(&chosen);
  for (uint32_t core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed) && seen++ == rank) CPU_SET(core, &chosen);
  }
  sched_setaffinity(0, sizeof chosen, &chosen);
}

// The median of 21 rounds.
template <class Body>
void measure(const char* name, int repeats, Body&& body) {
  std::vector<double> times;
  while (times.size() < 21) {
    const uint64_t start = profile_clock();
    for (int repeat = 0; repeat < repeats; ++repeat) body();
    times.push_back(static_cast<double>(profile_clock() - start) / repeats);
  }
  std::sort(times.begin(), times.end());
  if (rank == 0) std::printf("%s %.3f\n", name, times[times.size() / 2]);
}

}  // namespace

int main(int, char** words) {
  const int repeats = std::atoi(words[1]);
  HcclRootInfo info;
  HcclComm comm;
  char group[COMM_NAME_MAX_LENGTH];
  check(HcclGetRootInfo(&info));
  rank = fork() == 0;
  pin_to_own_core();
  check(aclrtSetDevice(static_cast<int32_t>(rank)));
  check(HcclCommInitRootInfo(2, &info, rank, &comm));
  check(HcclGetCommName(comm, group));

  void* on_device;
  check(aclrtMalloc(&on_device, kShardBytes, ACL_MEM_MALLOC_HUGE_FIRST));
  std::vector<char> ordinary(kShardBytes), gathered(2 * kShardBytes);
  const auto both_stages = [&](const void* shard, uint64_t bytes) {
    aclOpExecutor* executor;
    {
      const Span span(Activity::kStageOne, "Gather");
      executor = make_executor("Gather", 0,
                               [=, &gathered, communicator = find_communicator(group),
                                signature = Signature("Gather")](void*) {
                                 Call call(*communicator, signature);
                                 call.all_gather(shard, gathered.data(), bytes, bytes);
                                 call.finish();
                               });
    }
    check(launch(nullptr, 0, executor, nullptr));
  };
  measure("empty", repeats, [&] { both_stages(nullptr, 0); });
  measure("in_place", repeats, [&] { both_stages(on_device, kShardBytes); });
  measure("copied", repeats, [&] { both_stages(ordinary.data(), kShardBytes); });
  if (!profiling()) {
    measure("idle_span", 100 * repeats, [] {
      const Span span(Activity::kCompute, "nothing");
      asm volatile("" ::: "memory");
    });
  }
  check(HcclCommDestroy(comm));
  int status = 0;
  if (rank == 0) wait(&status);
  return status != 0;
}
