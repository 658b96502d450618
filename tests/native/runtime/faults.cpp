// Ranks that disagree, hang, fail or die. The last rank is the odd one unless a scenario says so.
#include <signal.h>
#include <unistd.h>

#include <cstring>
#include <thread>
#include <utility>

#include "comm_ops/device.h"
#include "comm_ops/executor.h"
#include "rig.h"

using namespace comm_ops;

namespace {

std::string last_rank(const rig::Rank& self) { return "rank " + std::to_string(self.size - 1); }

bool blames(const char* kind, uint32_t culprit) {
  return rig::status_has(std::string(R"("kind": ")") + kind + R"(", "culprits": [)" +
                         std::to_string(culprit) + "]");
}

int32_t barrier(const rig::Rank& self) {
  return self.run(Signature("Probe"), [](Call& call) { call.barrier(); });
}

// With no deadline left, only a refusal can end these calls.
void check_fails_fast(const rig::Rank& self, int32_t code) {
  OK(commOpsSetTimeout(0));
  for (int attempt = 0; attempt < 3; ++attempt)
    REFUSED(barrier(self), code, "communicator is broken");
  HcclResult seen;
  OK(HcclGetCommAsyncError(self.comm, &seen));
  CHECK(seen != HCCL_SUCCESS);
}

Tensor matrix(int64_t rows, aclDataType dtype) {
  Tensor tensor;
  tensor.shape = {2, {rows, 256}};
  tensor.dtype = dtype;
  return tensor;
}

}  // namespace

// Needs 3 ranks or more.
SCENARIO(disagreement) {
  const Tensor usual = matrix(240, ACL_FLOAT16), taller = matrix(241, ACL_FLOAT16),
               other_type = matrix(240, ACL_BF16);
  const auto signature = [](const char* name, const Tensor* a, double epsilon = 0.5) {
    return Signature(name).tensor("a", a).real("epsilon", epsilon);
  };
  const struct {
    Signature odd;
    std::string field;
    std::string value;
  } cases[] = {{signature("Other", &usual), "operator", "Other"},
               {signature("Probe", &taller), "shape of a", "241x256"},
               {signature("Probe", nullptr), "shape of a", "no tensor"},
               {signature("Probe", &other_type), "dtype of a", "bfloat16"},
               {signature("Probe", &usual, 0.25), "epsilon", "0.25"},
               {signature("Probe", &usual), "call number", "1000"}};

  for (const uint32_t odd_rank : {0u, self.size - 1}) {
    for (const auto& [odd, field, value] : cases) {
      const bool is_odd = self.rank == odd_rank;
      if (field == "call number") OK(commOpsCommSetCallNumber(self.comm, is_odd ? 1000 : 10));
      const auto send = rig::buffer<char>(8, self.rank % 2 == 0);
      std::string receive(8 * self.size, '?');
      const int32_t result = self.run(is_odd ? odd : signature("Probe", &usual), [&](Call& call) {
        call.all_gather(send.get(), receive.data(), 8, 8);
      });
      REFUSED(result, ACLNN_ERR_PARAM_INVALID,
              "rank " + std::to_string(odd_rank) + " has " + value + ";");
      CHECK(blames("disagreement", odd_rank) && rig::status_has(R"("field": ")" + field));
      CHECK(receive == std::string(8 * self.size, '?'));
      self.check_usable();
    }
  }
  self.meet();
  CHECK(!rig::status_has("disagreement"));
}

// Needs 3 ranks.
SCENARIO(disagreement_leaves_free_axes_alone) {
  const auto call = [&](const Signature& usual, const Signature& odd) {
    return self.run(self.is_last() ? odd : usual, [](Call& call) { call.barrier(); });
  };
  const auto with = [](const Tensor& a, uint32_t free_axes) {
    return Signature("Probe").tensor("a", &a, free_axes);
  };
  const Tensor usual = matrix(240, ACL_FLOAT16), taller = matrix(241, ACL_FLOAT16);
  Tensor flat = usual;
  flat.shape.count = 1;
  constexpr uint32_t kLast = 1, kRows = 2, kAny = Signature::kAnyShape;
  OK(call(with(usual, kRows), with(taller, kRows)));
  OK(call(with(usual, kAny), with(flat, kAny)));
  REFUSED(call(with(usual, kLast), with(taller, kLast)), ACLNN_ERR_PARAM_INVALID,
          "rank 2 has 241x*; ranks 0, 1 have 240x*");
  REFUSED(call(with(usual, kAny), with(matrix(240, ACL_BF16), kAny)), ACLNN_ERR_PARAM_INVALID,
          "dtype of a");

  std::vector<int64_t> values(40, 1 << 20), others = values;
  others.back() = 0;
  const auto list = [](const std::vector<int64_t>& counts, size_t length) {
    return Signature("Probe").integers("counts", counts.data(), length);
  };
  OK(call(list(values, 39), list(others, 39)));
  REFUSED(call(list(values, 40), list(others, 40)), ACLNN_ERR_PARAM_INVALID, "about the counts");
  REFUSED(call(list(values, 2), list(others, 1)), ACLNN_ERR_PARAM_INVALID,
          "rank 2 has [1048576]; ranks 0, 1 have [1048576, 1048576]");
  REFUSED(call(Signature("Probe").integer("n", -1), Signature("Probe").integer("n", 65535)),
          ACLNN_ERR_PARAM_INVALID, "rank 2 has 65535; ranks 0, 1 have -1");
}

// Needs 2 ranks.
SCENARIO(disagreement_without_majority) {
  int32_t values[2] = {1, 2};
  const int32_t result = self.complete(HcclAllReduce(
      values, values, self.rank, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM, self.comm, self.stream));
  REFUSED(result, HCCL_E_PARA,
          "ranks disagree about the count in call 1 (HcclAllReduce): rank 0 has 0; rank 1 has 1");
  CHECK(rig::status_has(R"("culprits": [0, 1])") && values[0] == 1);
  self.check_usable();
}

SCENARIO(disagreement_about_the_group) {
  const HcclComm groups[] = {self.comm, self.connect()};
  // Both ways round, since the order of the names decides who acts.
  for (const int usual : {0, 1}) {
    for (const HcclComm group : groups) self.check_usable(group);
    const HcclComm odd = groups[1 - usual];
    const int32_t result = HcclBarrier(self.is_last() ? odd : groups[usual], self.stream);
    REFUSED(result, HCCL_E_PARA,
            "disagree about the group: " + last_rank(self) + " has " + rig::group_name(odd));
  }
  for (const HcclComm group : groups) self.check_usable(group);
  OK(HcclCommDestroy(groups[1]));
}

SCENARIO(disagreement_in_mid_transfer) {
  const int32_t result = self.run(Signature("Probe"), [&](Call& call) {
    call.exchange(call.window(), 64);
    call.exchange(call.window(), self.is_last() ? 32 : 64);
  });
  REFUSED(result, ACLNN_ERR_PARAM_INVALID, "disagree about the bytes to exchange");
  check_fails_fast(self, ACLNN_ERR_PARAM_INVALID);
}

SCENARIO(timeout) {
  self.check_usable();
  self.meet();
  const bool shared = self.mode != rig::Mode::kEngine;
  if (!self.is_last()) {
    // A short deadline from the start could catch an innocent rank on a busy machine.
    std::thread shortens_the_deadline([&] {
      const std::string only_the_last = R"("waiting_for": [)" + std::to_string(self.size - 1) + "]";
      while (shared && !rig::status_has(only_the_last) && !rig::status_has("timeout")) usleep(1000);
      OK(commOpsSetTimeout(0.2));
    });
    if (!shared) shortens_the_deadline.join();
    REFUSED(barrier(self), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
            (shared ? last_rank(self) : "some rank") + " did not arrive within 0.2 s");
    if (shared) shortens_the_deadline.join();
    CHECK(rig::status_has("call 2 (Probe)") && (!shared || blames("timeout", self.size - 1)));
  }
  self.meet();
  // The latecomer must not take what the others left in their windows.
  if (shared || !self.is_last()) check_fails_fast(self, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  if (shared) {
    OK(HcclCommDestroy(std::exchange(self.comm, self.connect())));
    self.check_usable();
  }
}

// Rank 0 gives up waiting for its input to be read, and reuses it. Needs 2 ranks.
SCENARIO(slow_reader_gets_no_stale_data) {
  const auto input = rig::buffer<int32_t>(1, true);
  input[0] = 1;
  int32_t seen = 0;
  const int32_t result = self.run(Signature("Probe"), [&](Call& call) {
    const Parts parts = call.exchange(input.get(), sizeof input[0]);
    if (self.rank == 0) OK(commOpsSetTimeout(0.1));
    if (self.rank == 1) self.meet();
    seen = *static_cast<const int32_t*>(parts[0]);
  });
  if (self.rank == 0) {
    input[0] = -1;
    self.meet();
  }
  CHECK(seen == (self.rank == 0 ? 1 : -1));
  REFUSED(result, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, "rank 1 did not arrive");
  self.meet();
}

SCENARIO(slow_rank_that_makes_progress) {
  OK(commOpsSetTimeout(1));
  self.meet();
  for (int step = 0; self.is_last() && step < 150; ++step) {
    usleep(10'000);
    commOpsNoteProgress();
  }
  self.check_usable();
}

SCENARIO(death) {
  OK(commOpsSetTimeout(0));
  const uint32_t victim = static_cast<uint32_t>(self.repeats) % self.size;
  const auto input = rig::buffer<char>(4096, true);
  const int32_t result = self.run(Signature("Probe"), [&](Call& call) {
    call.exchange(input.get(), 4096);
    if (self.rank != victim) return call.barrier();
    // A child that outlives the rank, as a data loader's would, must not hide the death.
    if (fork() == 0) {
      close(STDOUT_FILENO);
      close(STDERR_FILENO);
      for (const pid_t rig = getpgrp(); kill(rig, 0) == 0;) usleep(20'000);
      _exit(0);
    }
    self.die();
  });
  if (self.mode == rig::Mode::kEngine) {
    REFUSED(result, ACL_ERROR_RT_LINK_ERROR, "connection closed by peer");
    CHECK(rig::status_has(R"("kind": "link", "culprits": [])"));
    return check_fails_fast(self, ACL_ERROR_RT_LINK_ERROR);
  }
  REFUSED(result, ACL_ERROR_RT_SUSPECT_REMOTE_ERROR, "rank " + std::to_string(victim) + " died");
  CHECK(blames("death", victim));
  check_fails_fast(self, ACL_ERROR_RT_SUSPECT_REMOTE_ERROR);
}

SCENARIO(early_leaver) {
  OK(commOpsSetTimeout(0));
  self.check_usable();
  if (self.is_last()) return OK(HcclCommDestroy(std::exchange(self.comm, nullptr)));
  REFUSED(barrier(self), ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
          last_rank(self) + " destroyed the communicator");
}

SCENARIO(kernel_fails_in_mid_transfer) {
  OK(commOpsSetTimeout(0));
  const int32_t result = self.run(Signature("Probe"), [&](Call& call) {
    call.barrier();
    if (self.is_last()) throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, "planted");
    call.barrier();
  });
  if (self.is_last()) {
    REFUSED(result, ACL_ERROR_RT_AICORE_EXCEPTION, "planted");
  } else {
    REFUSED(result, ACL_ERROR_RT_SUSPECT_REMOTE_ERROR,
            last_rank(self) + " gave up in call 1 (Probe): planted");
  }
  CHECK(blames("abort", self.size - 1));
  check_fails_fast(self, ACL_ERROR_RT_SUSPECT_REMOTE_ERROR);
}

// Needs asynchronous streams and 2 ranks.
SCENARIO(waits_can_be_watched) {
  if (self.rank == 0) {
    OK(HcclBarrier(self.comm, self.stream));
    while (!rig::status_has(R"("waiting_for": [1])")) usleep(1000);
    REFUSED(aclrtSynchronizeStreamWithTimeout(self.stream, 10), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
            "rank 0 waits for rank 1 in call 1 (HcclBarrier)");
  }
  const uint64_t before = commOpsProgress();
  self.meet();
  OK(self.complete(self.rank == 0 ? 0 : HcclBarrier(self.comm, self.stream)));
  CHECK(commOpsProgress() > before);
  self.check_usable();
}
