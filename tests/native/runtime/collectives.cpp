// Data arrives where it should, whichever way it travels.
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>
#include <utility>

#include "comm_ops/device.h"
#include "comm_ops/float16.h"
#include "comm_ops/group_control.h"
#include "rig.h"

using namespace comm_ops;

namespace {

int32_t pattern(uint64_t call, uint32_t rank, uint64_t index) {
  return static_cast<int32_t>((call * 7919 + rank * 104729 + index * 31) % 1000003);
}

int32_t sum_of_patterns(uint64_t call, uint32_t size, uint64_t index) {
  int32_t sum = 0;
  for (uint32_t rank = 0; rank < size; ++rank) sum += pattern(call, rank, index);
  return sum;
}

enum Collective { kGather, kReduce, kScatter, kAllToAll, kBroadcast, kCollectiveCount };

// Runs one collective on fresh data and checks every element, and the one after the last.
void check_collective(const rig::Rank& self, Collective kind, uint64_t call, uint64_t count,
                      int32_t* send, int32_t* receive) {
  constexpr HcclDataType kType = HCCL_DATA_TYPE_INT32;
  const uint64_t sent = kind == kScatter || kind == kAllToAll ? count * self.size : count;
  const uint64_t received = kind == kGather || kind == kAllToAll ? count * self.size : count;
  const auto root = static_cast<uint32_t>(call % self.size);
  if (kind == kBroadcast) send = receive;
  if (kind == kGather && send == receive) send += self.rank * count;
  std::fill_n(receive, received + 1, -1);
  for (uint64_t index = 0; index < sent; ++index) send[index] = pattern(call, self.rank, index);
  const int32_t beyond = receive[received];

  OK(self.complete(
      kind == kGather ? HcclAllGather(send, receive, count, kType, self.comm, self.stream)
      : kind == kReduce
          ? HcclAllReduce(send, receive, count, kType, HCCL_REDUCE_SUM, self.comm, self.stream)
      : kind == kScatter
          ? HcclReduceScatter(send, receive, count, kType, HCCL_REDUCE_SUM, self.comm, self.stream)
      : kind == kAllToAll
          ? HcclAlltoAll(send, count, kType, receive, count, kType, self.comm, self.stream)
          : HcclBroadcast(receive, count, kType, root, self.comm, self.stream)));

  for (uint64_t index = 0; index < received; ++index) {
    const auto sender = static_cast<uint32_t>(index / count);
    const uint64_t my_share = self.rank * count + index % count;
    const int32_t expected = kind == kGather     ? pattern(call, sender, index % count)
                             : kind == kReduce   ? sum_of_patterns(call, self.size, index)
                             : kind == kScatter  ? sum_of_patterns(call, self.size, my_share)
                             : kind == kAllToAll ? pattern(call, sender, my_share)
                                                 : pattern(call, root, index);
    CHECK(receive[index] == expected);
  }
  CHECK(receive[received] == beyond);
}

// Each rank turns the call down in a way of its own.
void refuse_call(const rig::Rank& self, uint64_t way) {
  if (way % 2 == 0) return OK(commOpsCommRefuse(self.comm, "planted"));
  REFUSED(HcclBroadcast(nullptr, 1, HCCL_DATA_TYPE_INT32, 0, self.comm, self.stream), HCCL_E_PTR,
          "is NULL");
}

// One rank refuses a call and goes on to a like one. Nobody may get a result.
void check_lone_refusal(rig::Rank& self, uint32_t refuser, uint64_t way, int32_t* data) {
  if (self.rank == refuser) refuse_call(self, way);
  *data = 1;
  CHECK(0 != self.complete(HcclAllReduce(data, data, 1, HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM,
                                         self.comm, self.stream)));
  CHECK(*data == 1 && std::strstr(aclGetRecentErrMsg(),
                                  ("rank " + std::to_string(refuser) + " refused").c_str()));
}

uint64_t kibibytes_of(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (uint64_t value; word == key && status >> value) return value;
  }
  rig::failed(__FILE__, __LINE__, key.c_str());
}

uint64_t resident_kibibytes() {
  return kibibytes_of("RssAnon:") + kibibytes_of("RssShmem:") + kibibytes_of("VmPTE:");
}

}  // namespace

// With HCCL_BUFFSIZE=1 the largest size is beyond the window.
SCENARIO(collectives) {
  uint64_t call = 0;
  for (const uint64_t count : {0, 1, 1001, 270'001}) {
    // Ordinary memory; device memory; a mix; and device memory that is both input and output.
    for (int placement = 0; placement < 4; ++placement) {
      const bool on_device = placement == 2 ? self.rank % 2 == 0 : placement > 0;
      const auto send = rig::buffer<int32_t>(count * self.size, on_device);
      const auto receive = placement == 3 ? send : rig::buffer<int32_t>(count * self.size, true);
      for (int kind = 0; kind < kCollectiveCount; ++kind) {
        check_collective(self, static_cast<Collective>(kind), ++call, count, send.get(),
                         receive.get());
      }
    }
  }
  OK(self.complete(HcclBarrier(self.comm, self.stream)));
}

// The sizes take several turns, so that one turn's output could land on the next one's input.
SCENARIO(overlapping_buffers) {
  constexpr uint64_t kCount = 150'000, kShift = 1000;
  for (const bool on_device : {false, true}) {
    const auto memory = rig::buffer<int32_t>(kCount * self.size + kShift, on_device);
    for (const Collective kind : {kGather, kReduce, kScatter, kAllToAll})
      check_collective(self, kind, kind, kCount, memory.get(), memory.get() + kShift);
  }
}

// Needs 3 ranks.
SCENARIO(reductions) {
  const auto reduced = [&](auto value, HcclDataType type, HcclReduceOp operation) {
    OK(self.complete(HcclAllReduce(&value, &value, 1, type, operation, self.comm, self.stream)));
    return value;
  };
  const auto mine = [&](auto... values) { return std::array{values...}[self.rank]; };
  // Summed in 16 bits, each 1 would be rounded away.
  CHECK(reduced(float_to_half(mine(2048.f, 1.f, 1.f)), HCCL_DATA_TYPE_FP16, HCCL_REDUCE_SUM) ==
        float_to_half(2050));
  CHECK(reduced(float_to_bfloat16(mine(256.f, 1.f, 1.f)), HCCL_DATA_TYPE_BFP16, HCCL_REDUCE_SUM) ==
        float_to_bfloat16(258));
  // Only rank order gives 1.
  CHECK(reduced(mine(1e30f, -1e30f, 1.f), HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM) == 1);
  CHECK(reduced(mine(2.f, -3.f, 4.f), HCCL_DATA_TYPE_FP32, HCCL_REDUCE_PROD) == -24);
  const float not_a_number =
      reduced(mine(1.f, float_of_bits(0x7fc00000), 2.f), HCCL_DATA_TYPE_FP32, HCCL_REDUCE_MAX);
  CHECK(not_a_number != not_a_number);
  CHECK(reduced(int8_t(mine(100, 100, 1)), HCCL_DATA_TYPE_INT8, HCCL_REDUCE_SUM) == -55);
  CHECK(reduced(int16_t(mine(-5, 9, 2)), HCCL_DATA_TYPE_INT16, HCCL_REDUCE_MAX) == 9);
  CHECK(reduced(int64_t{mine(3, -7, 2)} * (int64_t{1} << 40), HCCL_DATA_TYPE_INT64,
                HCCL_REDUCE_MIN) == -7 * (int64_t{1} << 40));
  double wide = 0;
  REFUSED(
      HcclAllReduce(&wide, &wide, 1, HCCL_DATA_TYPE_FP64, HCCL_REDUCE_SUM, self.comm, self.stream),
      HCCL_E_NOT_SUPPORT, "cannot be reduced");
}

SCENARIO(device_memory_is_read_in_place) {
  constexpr uint64_t kBytes = 3 << 20;
  for (const bool on_device : {true, false}) {
    // The first block pushes the second beyond what peers map at first.
    const auto spacer = rig::buffer<char>(on_device ? 600 << 20 : 1, true);
    const auto data = rig::buffer<char>(kBytes, on_device);
    std::memset(data.get(), 'a' + static_cast<int>(self.rank), kBytes);
    uint64_t turns = 0;
    OK(self.run(Signature("Probe"), [&](Call& call) {
      call.gather_in_turns(data.get(), kBytes, 3, [&](const Turn& turn) {
        ++turns;
        CHECK(turn.bytes % 3 == 0);
        for (uint32_t rank = 0; rank < call.size(); ++rank) {
          CHECK(static_cast<const char*>(turn.parts[rank])[turn.bytes - 1] ==
                static_cast<char>('a' + rank));
        }
      });
    }));
    CHECK(on_device ? turns == 1 : turns > 3);
  }
}

// A two-phase all-reduce, as matmul kernels do it: the next window is filled from the last Parts.
SCENARIO(windows_alternate) {
  for (uint64_t round = 0; round < 100; ++round) {
    OK(self.run(Signature("Probe"), [&](Call& call) {
      auto* const terms = static_cast<int32_t*>(call.window());
      for (uint32_t index = 0; index < call.size(); ++index)
        terms[index] = pattern(round, call.rank(), index);
      Parts parts = call.exchange_blocks(terms, sizeof *terms, sizeof *terms);
      auto* const sum = static_cast<int32_t*>(call.window());
      *sum = 0;
      for (uint32_t rank = 0; rank < call.size(); ++rank)
        *sum += *static_cast<const int32_t*>(parts[rank]);
      parts = call.exchange(sum, sizeof *sum);
      for (uint32_t rank = 0; rank < call.size(); ++rank) {
        CHECK(*static_cast<const int32_t*>(parts[rank]) ==
              sum_of_patterns(round, call.size(), rank));
      }
    }));
  }
}

SCENARIO(call_number_passes_32_bits) {
  OK(commOpsCommSetCallNumber(self.comm, (uint64_t{1} << 32) - 100));
  for (int call = 0; call < 200; ++call) self.check_usable();
  CHECK(rig::status_has(R"("call": 4294967395,)"));
}

// Back-to-back calls of random kind, size, placement and skew; every element is checked. Now and
// then all ranks refuse a call, or just one does, on a communicator made for that.
SCENARIO(soak) {
  constexpr uint64_t kLargest = 80'000;
  const std::shared_ptr<int32_t[]> sends[] = {rig::buffer<int32_t>(kLargest * self.size, false),
                                              rig::buffer<int32_t>(kLargest * self.size, true)};
  const auto receive = rig::buffer<int32_t>(kLargest * self.size, true);
  std::mt19937_64 common(1), own(2 + self.rank);
  OK(commOpsCommSetCallNumber(self.comm, (uint64_t{1} << 32) - self.repeats / 2));
  // Touches all the memory that the loop can use, so that any growth is a leak.
  for (uint64_t count = kLargest; count > 0; count = count * 7 / 8) {
    for (const int place : {0, 1, 0}) {
      check_collective(self, kAllToAll, 0, count, sends[place].get(), receive.get());
      check_collective(self, kAllToAll, 0, count, sends[0].get(), receive.get());
    }
    check_collective(self, kGather, 0, count, sends[0].get(), receive.get());
    check_collective(self, kGather, 0, count, sends[0].get(), receive.get());
    check_collective(self, kGather, 0, count, sends[1].get(), receive.get());
  }
  for (uint32_t root = 0; root < self.size; ++root) {
    check_collective(self, kBroadcast, root, kLargest, receive.get(), receive.get());
  }
  const auto lone_refusal = [&] {
    const HcclComm kept = std::exchange(self.comm, self.connect());
    const auto refuser = static_cast<uint32_t>(common() % self.size);
    check_collective(self, kReduce, 0, 1, sends[0].get(), receive.get());
    check_lone_refusal(self, refuser, own(), receive.get());
    self.meet();
    OK(HcclCommDestroy(std::exchange(self.comm, kept)));
  };
  refuse_call(self, 1);
  lone_refusal();
  resident_kibibytes();
  const uint64_t before = resident_kibibytes();
  for (uint64_t call = 1; call <= self.repeats; ++call) {
    const uint64_t count = common() % (common() % 1000 == 0 ? kLargest : 200);
    // Mostly within a peer's spinning, now and then long enough to make it sleep.
    if (own() % 2000 == 0) usleep(static_cast<useconds_t>(own() % 2000));
    const auto until = std::chrono::steady_clock::now() + std::chrono::nanoseconds(own() % 3000);
    while (std::chrono::steady_clock::now() < until) {
    }
    // Rarely so long that the peers wake up to look for a fault, and must find none.
    if (own() % 50'000 == 0) usleep(70'000);
    while (common() % 50 == 0) refuse_call(self, own());
    if (common() % 2000 == 0) lone_refusal();
    check_collective(self, static_cast<Collective>(common() % kCollectiveCount), call, count,
                     sends[own() % 2].get(), receive.get());
  }
  std::printf("rank %u: %lu KiB before, %lu KiB after\n", self.rank, before, resident_kibibytes());
}

// What the communicator adds to a rank's memory, with every path used.
SCENARIO(footprint) {
  self.meet();
  const uint64_t before = resident_kibibytes();
  const HcclComm first = std::exchange(self.comm, self.connect());
  for (const bool on_device : {false, false, true}) {
    const auto send = rig::buffer<int32_t>(1024, on_device);
    check_collective(self, kReduce, 0, 1024, send.get(), rig::buffer<int32_t>(1024, false).get());
  }
  std::printf("rank %u: %lu KiB before, %lu KiB after\n", self.rank, before, resident_kibibytes());
  OK(HcclCommDestroy(first));
}
