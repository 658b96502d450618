// Calls that one rank fails for all, with the communicator left usable.
#include "comm_ops/group_control.h"
#include "comm_ops/refusal.h"
#include "rig.h"

using namespace comm_ops;

namespace {

constexpr int32_t kInvalid = ACLNN_ERR_PARAM_INVALID;

// Each kind of exchange.
constexpr int kExchanges = 4;
void exchange(Call& call, int index, const Piece& piece) {
  if (index == 0) call.show_pieces(&piece);
  if (index == 1) call.exchange(piece.data, 16);
  if (index == 2) call.show_pieces(&piece);
  if (index == 3) call.barrier();
}

// Sums `*value` over the ranks. Whether it is negative may differ between them.
aclnnStatus sum(const rig::Rank& self, int32_t* value) {
  const std::string group = rig::group_name(self.comm);
  aclOpExecutor* executor = nullptr;
  const aclnnStatus status = StageOne().run("Sum", {group.c_str()}, [&] {
    if (*value < 0) throw RankError("the value is negative");
    if (*value == 0) throw Error(kInvalid, "the value is 0");
    const auto communicator = find_communicator(group.c_str());
    executor = make_collective_executor("Sum", 0, {communicator}, [=](void*) {
      const Signature signature("Sum");
      Call call(*communicator, signature);
      call.all_reduce(value, value, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM);
      call.finish();
    });
  });
  return status != 0 ? status : launch_collective(nullptr, 0, executor, self.stream);
}

}  // namespace

SCENARIO(rejection) {
  constexpr uint64_t kBytes = 2 << 20;
  const std::string last = std::to_string(self.size - 1);
  for (int at = 0; at < kExchanges; ++at) {
    const auto data = rig::buffer<char>(kBytes, at % 2 == 0);
    const auto kernel = [&](Call& call) {
      for (int index = 0; index < kExchanges; ++index) {
        if (index == at && self.is_last()) call.reject("token 3 has expert 9 twice");
        exchange(call, index, {data.get(), kBytes});
        CHECK(index < at);
      }
    };
    REFUSED(self.run(Signature("Route"), kernel), kInvalid,
            "rank " + last + " rejected call " + std::to_string(2 * at + 1) +
                " (Route): token 3 has expert 9 twice");
    CHECK(rig::status_has(R"("kind": "rejection", "culprits": [)" + last + "]"));
    self.check_usable();
  }
}

SCENARIO(rejection_by_several_ranks) {
  REFUSED(self.run(Signature("Route"), [&](Call& call) { call.reject("bad counts", 0b10010); }),
          kInvalid, "ranks 0-4 rejected call 1 (Route): bad counts");
  CHECK(rig::status_has(R"("culprits": [1, 4])"));
  const auto each_its_own = [&](Call& call) {
    call.barrier();
    if (self.rank > 0) call.reject("fault " + std::to_string(self.rank));
    call.barrier();
  };
  REFUSED(self.run(Signature("Route"), each_its_own), kInvalid,
          "rank 1 rejected call 2 (Route): fault 1; rank 2 rejected it too: fault 2; rank 3 "
          "rejected it too: fault 3; rank 4 rejected it too");
  CHECK(rig::status_has(R"("culprits": [1, 2, 3, 4])"));
  self.check_usable();
}

SCENARIO(rejection_in_stage_one) {
  // On `sim`, the call before it is still queued.
  int32_t earlier = 1, value = self.is_last() ? -1 : 1;
  OK(sum(self, &earlier));
  REFUSED(self.complete(sum(self, &value)), kInvalid,
          "rank 2 rejected call 2 (Sum): the value is negative");
  CHECK(rig::status_has(R"("kind": "rejection", "culprits": [2])"));
  CHECK(earlier == 3 && value == (self.is_last() ? -1 : 1));
  self.check_usable();

  value = -1;
  REFUSED(sum(self, &value), kInvalid, "ranks 0-2 rejected call 4 (Sum)");
  value = 0;
  REFUSED(sum(self, &value), kInvalid, "the value is 0");
  value = 1;
  if (self.rank == 0) {
    OK(commOpsCommReject(self.comm, "Sum", "no tokens"));
  } else {
    REFUSED(self.complete(sum(self, &value)), kInvalid, "rank 0 rejected call 5 (Sum): no tokens");
  }

  // A trial involves nobody else.
  OK(commOpsCommCountRefusals(self.comm, 0));
  value = -1;
  if (self.is_last()) REFUSED(sum(self, &value), kInvalid, "the value is negative");
  self.check_usable();
}

// The rank that rejects has made the call, and the one that refuses has not.
SCENARIO(rejection_meets_refusal) {
  int32_t value = self.is_last() ? 0 : -1;
  REFUSED(sum(self, &value), kInvalid, self.is_last() ? "is 0" : "is negative");
  self.meet();
  value = 1;
  REFUSED(self.complete(sum(self, &value)), ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
          "rank 2 refused call 1 (Sum)");
}

// Peers have finished that call, so it is their next one that fails, and they cannot go on.
SCENARIO(rejection_after_the_last_exchange) {
  const auto kernel = [&](Call& call) {
    call.barrier();
    if (self.is_last()) call.reject("too late");
  };
  if (!self.is_last()) OK(self.run(Signature("Route"), kernel));
  REFUSED(self.run(Signature("Route"), kernel), kInvalid,
          "rank 2 rejected call 1 (Route): too late. The communicator is broken");
}
