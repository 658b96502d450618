// Waits that end early, and what a forked child inherits. Each rank is a process.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "comm_ops/executor.h"
#include "comm_ops/group_control.h"
#include "rig.h"

using namespace comm_ops;

namespace {

constexpr int32_t kRemote = ACL_ERROR_RT_SUSPECT_REMOTE_ERROR;

int32_t interrupt_at_once() { return 1; }

int32_t gather(const rig::Rank& self, const int32_t* mine, int32_t* all) {
  const auto communicator = find_communicator(rig::group_name(self.comm).c_str());
  const auto kernel = [=](void*) {
    const Signature signature("Probe");
    Call call(*communicator, signature);
    call.all_gather(mine, all, sizeof *mine, sizeof *mine);
    call.finish();
  };
  return self.complete(launch(nullptr, 0, make_executor("Probe", 0, kernel), self.stream));
}

}  // namespace

// Needs 2 ranks.
SCENARIO(interrupted_wait) {
  OK(commOpsSetTimeout(0));
  const auto mine = rig::buffer<int32_t>(1, true);
  int32_t all[2] = {};
  if (self.rank == 0) {
    commOpsSetInterruptCheck(interrupt_at_once);
    CHECK(gather(self, mine.get(), all) == kRemote);
    commOpsSetInterruptCheck(nullptr);
    mine[0] = -1;
  }
  self.meet();
  REFUSED(gather(self, mine.get(), all), kRemote, "rank 0 was interrupted in call 1 (Probe)");
  CHECK(all[0] == 0);
  self.meet();
}

// Needs 2 ranks.
SCENARIO(interrupted_joining) {
  for (const uint32_t comer : {0, 1}) {
    const HcclRootInfo info = self.root_info();
    if (self.rank != comer) continue;
    HcclComm made;
    commOpsSetInterruptCheck(interrupt_at_once);
    REFUSED(HcclCommInitRootInfo(2, &info, comer, &made), HCCL_E_REMOTE, "was interrupted");
    commOpsSetInterruptCheck(nullptr);
  }
}

// Needs asynchronous streams.
SCENARIO(kernel_outlives_an_interruption) {
  auto output = rig::buffer<char>(64, true);
  char* const address = output.get();
  std::atomic<bool> started{false}, may_end{false};
  enqueue(self.stream, [&] {
    started = true;
    while (!may_end) usleep(1000);
    *address = 'x';
    throw Error(ACLNN_ERR_INNER, "nobody waits for this any more");
  });
  enqueue(self.stream, [] { CHECK(!"cancelled work runs"); });
  while (!started) usleep(1000);
  commOpsSetInterruptCheck(interrupt_at_once);
  REFUSED(aclrtSynchronizeStream(self.stream), kRemote, "a kernel is still running");
  commOpsSetInterruptCheck(nullptr);
  output.reset();
  const auto next = rig::buffer<char>(64, true);
  CHECK(next.get() != address);
  may_end = true;
  OK(aclrtSynchronizeStream(self.stream));
  CHECK(rig::buffer<char>(64, true).get() == address);
}

// Needs 2 ranks.
SCENARIO(timeout_names_its_setting) {
  const auto times_out = [&](double of_group, const char* words) {
    const HcclComm group = self.connect();
    OK(commOpsCommSetTimeout(group, of_group, "the group's timeout"));
    if (self.rank == 0) REFUSED(HcclBarrier(group, self.stream), HCCL_E_TIMEOUT, words);
    self.meet();
    OK(HcclCommDestroy(group));
  };
  setenv("HCCL_EXEC_TIMEOUT", "0.1", 1);
  times_out(1800,
            "0.1 s, while rank 0 waited in call 1 (HcclBarrier); the limit is HCCL_EXEC_TIMEOUT");
  unsetenv("HCCL_EXEC_TIMEOUT");
  times_out(0.1, "the limit is the group's timeout, which HCCL_EXEC_TIMEOUT would override");
}

SCENARIO(forked_child_harms_nothing) {
  constexpr size_t kLarge = 80 << 20;
  const auto small = rig::buffer<char>(5000, true), large = rig::buffer<char>(kLarge, true);
  std::fill_n(small.get(), 5000, 'p');
  std::fill_n(large.get(), kLarge, 'p');
  int written[2];
  OK(pipe(written));
  const pid_t child = fork();
  if (child == 0) {
    char sign;
    CHECK(read(written[0], &sign, 1) == 1);
    CHECK(small[4999] == 'p' && large[kLarge - 1] == 'p');
    small[0] = large[0] = 'c';
    REFUSED(HcclBarrier(self.comm, self.stream), HCCL_E_PARA, "forked process");
    OK(commOpsCommRefuse(self.comm, "the child's"));
    OK(commOpsCommAbort(self.comm, "the child's"));
    OK(aclrtFree(large.get()));
    rig::buffer<char>(5000, true)[0] = 'c';
    OK(aclrtDestroyStream(self.stream));
    OK(HcclCommDestroy(self.comm));
    _exit(0);
  }
  small[4999] = 'q';
  CHECK(write(written[1], "!", 1) == 1);
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0 && small[0] == 'p' && large[0] == 'p');
  self.check_usable();
}
