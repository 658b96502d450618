// Calls that some ranks make and others do not, or make in another order. The last rank is the odd
// one.
#include <atomic>
#include <thread>
#include <utility>

#include "comm_ops/group_control.h"
#include "comm_ops/refusal.h"
#include "rig.h"

using namespace comm_ops;

namespace {

constexpr int32_t kRemote = ACL_ERROR_RT_SUSPECT_REMOTE_ERROR;
constexpr uint64_t kWorkspaceBytes = 8;

// An operator that sums `*value` over the ranks. It refuses a negative one.
aclnnStatus stage_one(const char* group, int32_t* value, aclOpExecutor** executor,
                      bool throws = false) {
  const StageOne stage;
  const aclnnStatus status = guarded([&] {
    if (*value < 0) throw Error(ACLNN_ERR_PARAM_INVALID, "the value is negative");
    const auto communicator = find_communicator(group);
    *executor = make_collective_executor("Sum", kWorkspaceBytes, {communicator}, [=](void*) {
      if (throws) throw Error(ACLNN_ERR_INNER, "no room for scratch");
      const Signature signature("Sum");
      Call call(*communicator, signature);
      call.all_reduce(value, value, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM);
      call.finish();
    });
  });
  return stage.end(status, "Sum", {group});
}

aclnnStatus stage_two(const rig::Rank& self, aclOpExecutor* executor,
                      uint64_t bytes = kWorkspaceBytes) {
  static char workspace[kWorkspaceBytes];
  return launch_collective(workspace, bytes, executor, self.stream);
}

aclnnStatus sum(const rig::Rank& self, const char* group, int32_t* value, bool throws = false) {
  aclOpExecutor* executor = nullptr;
  const aclnnStatus status = stage_one(group, value, &executor, throws);
  return status != 0 ? status : stage_two(self, executor);
}

aclnnStatus ask_for_too_much(const char* group, uint64_t* bytes, aclOpExecutor** executor) {
  *bytes = uint64_t{1} << 50;
  *executor = make_collective_executor("Sum", *bytes, {find_communicator(group)}, [](void*) {});
  return ACLNN_SUCCESS;
}

int32_t run_prepared_without_room(const rig::Rank& self, const char* group, int32_t*) {
  const uint64_t word = reinterpret_cast<uintptr_t>(group);
  CommOpsPreparedCall* call;
  OK(commOpsPrepareCall(reinterpret_cast<void*>(ask_for_too_much),
                        reinterpret_cast<void*>(launch_collective), &word, 1, nullptr, 0, nullptr,
                        0, self.stream, &call));
  const int32_t status = commOpsRunCall(call, nullptr);
  commOpsDestroyCall(call);
  return status;
}

struct Mishap {
  const char* reason;
  int32_t (*suffer)(const rig::Rank& self, const char* group, int32_t* value);
};

const Mishap kMishaps[] = {
    {"stage one of Sum returned 161002: the value is negative",
     [](const rig::Rank& self, const char* group, int32_t* value) {
       *value = -1;
       return sum(self, group, value);
     }},
    {"names no communicator",
     [](const rig::Rank& self, const char*, int32_t* value) { return sum(self, "typo", value); }},
    {"group is NULL",
     [](const rig::Rank& self, const char*, int32_t* value) { return sum(self, nullptr, value); }},
    {"workspaceSize is 0",
     [](const rig::Rank& self, const char* group, int32_t* value) {
       aclOpExecutor* executor = nullptr;
       OK(stage_one(group, value, &executor));
       return stage_two(self, executor, 0);
     }},
    {"executor is NULL",
     [](const rig::Rank& self, const char*, int32_t*) { return stage_two(self, nullptr); }},
    {"workspace is NULL", run_prepared_without_room},
    {"no room for scratch",
     [](const rig::Rank& self, const char* group, int32_t* value) {
       return self.complete(sum(self, group, value, /*throws=*/true));
     }},
    {"HcclAllReduce: the send buffer is NULL",
     [](const rig::Rank& self, const char*, int32_t* value) -> int32_t {
       return HcclAllReduce(nullptr, value, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM, self.comm,
                            self.stream);
     }},
    {"overrun its allocation",
     [](const rig::Rank& self, const char*, int32_t* value) -> int32_t {
       const auto small = rig::buffer<int32_t>(0, true);
       return HcclAllGather(value, small.get(), 1, HCCL_DATA_TYPE_INT32, self.comm, self.stream);
     }},
    {"comm is NULL",
     [](const rig::Rank& self, const char*, int32_t*) -> int32_t {
       return HcclBarrier(nullptr, self.stream);
     }},
};

void renew(rig::Rank& self) {
  self.meet();
  OK(HcclCommDestroy(std::exchange(self.comm, self.connect())));
}

std::string last_rank(const rig::Rank& self) { return "rank " + std::to_string(self.size - 1); }

CommOpsCallNotes& notes_of(const rig::Rank& self) {
  CommOpsCallNotes* notes;
  OK(commOpsCommGetNotes(self.comm, &notes));
  return *notes;
}

}  // namespace

SCENARIO(refusal_on_one_rank) {
  for (const Mishap& mishap : kMishaps) {
    const std::string group = rig::group_name(self.comm);
    self.check_usable();
    int32_t value = 1;
    if (self.is_last()) CHECK(mishap.suffer(self, group.c_str(), &value) != 0);
    aclGetRecentErrMsg();
    value = 7;
    REFUSED(self.complete(sum(self, group.c_str(), &value)), kRemote, mishap.reason);
    CHECK(value == 7 && rig::status_has(last_rank(self) + " refused call 2 (Sum), which rank"));
    CHECK(rig::status_has(R"("refusal", "culprits": [)" + std::to_string(self.size - 1) + "]"));
    // The odd rank may be trying again or going on, so no later call can be trusted.
    REFUSED(self.complete(sum(self, group.c_str(), &value)), kRemote, "communicator is broken");
    renew(self);
  }
}

SCENARIO(refusal_is_heard_without_another_call) {
  OK(commOpsSetTimeout(0));
  const std::string group = rig::group_name(self.comm);
  int32_t queued = 1, value = self.is_last() ? -1 : 1;
  OK(sum(self, group.c_str(), &queued));
  const int32_t result = sum(self, group.c_str(), &value);
  if (!self.is_last()) REFUSED(self.complete(result), kRemote, "the value is negative");
  self.meet();
  aclrtSynchronizeStream(self.stream);
  CHECK(queued == static_cast<int32_t>(self.size));
}

SCENARIO(refusal_on_all_ranks) {
  const std::string group = rig::group_name(self.comm);
  for (const Mishap& mishap : kMishaps) {
    // One call is staged ahead, and on a stream another is still queued on all ranks but the last.
    int32_t ahead = 1, queued = 2, value = 1;
    aclOpExecutor* staged = nullptr;
    OK(stage_one(group.c_str(), &ahead, &staged));
    OK(sum(self, group.c_str(), &queued));
    if (self.is_last()) OK(aclrtSynchronizeStream(self.stream));
    CHECK(mishap.suffer(self, group.c_str(), &value) != 0);
    OK(self.complete(stage_two(self, staged)));
    CHECK(ahead == static_cast<int32_t>(self.size) && queued == 2 * ahead);
  }
}

SCENARIO(refusal_concerns_its_own_group) {
  const HcclComm other = self.connect();
  const std::string group = rig::group_name(other);
  int32_t value = -1;
  if (self.is_last()) CHECK(sum(self, group.c_str(), &value) != 0);
  self.check_usable();

  OK(commOpsCommCountRefusals(self.comm, 0));
  if (self.is_last()) CHECK(sum(self, rig::group_name(self.comm).c_str(), &value) != 0);
  self.check_usable();
  if (self.is_last()) OK(commOpsCommRefuse(self.comm, "the batch is empty"));
  REFUSED(self.run(Signature("Probe"), [](Call& call) { call.barrier(); }), kRemote,
          "the batch is empty");
  self.meet();
  OK(HcclCommDestroy(other));
}

// Needs asynchronous streams.
SCENARIO(dropped_call_is_a_refusal) {
  const std::string group = rig::group_name(self.comm);
  int32_t value = 1;
  if (self.is_last()) {
    enqueue(self.stream, [] { throw Error(ACLNN_ERR_INNER, "planted"); });
    REFUSED(self.complete(sum(self, group.c_str(), &value)), ACLNN_ERR_INNER, "planted");
  }
  REFUSED(self.complete(sum(self, group.c_str(), &value)), kRemote, "its stream dropped the call");
  self.meet();
}

SCENARIO(like_calls_in_another_order) {
  CommOpsCallNotes& notes = notes_of(self);
  const std::string group = rig::group_name(self.comm);
  int32_t value = 1;
  notes.place = self.is_last() ? 2 : 1;
  REFUSED(self.complete(sum(self, group.c_str(), &value)), ACLNN_ERR_PARAM_INVALID,
          "in different orders");
  notes.place = 3;
  notes.thread = self.rank == 0 ? 0 : 5;
  self.check_usable();
  CHECK(notes.callNumber == 2);
  notes.thread += self.is_last();
  REFUSED(self.complete(sum(self, group.c_str(), &value)), ACLNN_ERR_PARAM_INVALID,
          "several threads use this group");
  CHECK(value == 1 && rig::status_has("calling thread"));
  self.meet();
}

// Rank 0's two threads overlap. Its peer cannot know which of their calls it would get.
SCENARIO(two_threads_at_once) {
  const std::string group = rig::group_name(self.comm);
  int32_t first = 1, second = 100;
  if (self.rank == 0) {
    std::thread earlier([&] {
      OK(aclrtSetDevice(0));
      REFUSED(sum(self, group.c_str(), &first), kRemote, "one call at a time");
    });
    while (!rig::status_has(R"("waiting_for": [1])")) std::this_thread::yield();
    REFUSED(sum(self, group.c_str(), &second), ACLNN_ERR_PARAM_INVALID, "another thread or stream");
    earlier.join();
  }
  self.meet();
  if (self.rank == 1) REFUSED(sum(self, group.c_str(), &second), kRemote, "one call at a time");
  CHECK(first == 1 && second == 100);
}

// Needs asynchronous streams.
SCENARIO(streams_overtake_each_other) {
  const std::string group = rig::group_name(self.comm);
  int32_t first = 1, second = 100;
  std::atomic<bool> overtaken{false};
  rig::Rank quick = self;
  OK(aclrtCreateStream(&quick.stream));
  enqueue(self.stream, [&] {
    while (!overtaken) std::this_thread::yield();
  });
  OK(sum(self, group.c_str(), &first));
  OK(quick.complete(sum(quick, group.c_str(), &second)));
  overtaken = true;
  REFUSED(aclrtSynchronizeStream(self.stream), ACLNN_ERR_PARAM_INVALID, "overtook an earlier one");
  OK(aclrtDestroyStream(quick.stream));
}
