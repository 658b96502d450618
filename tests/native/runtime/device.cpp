// One device: memory, streams, events, tensors and executors.
#include "comm_ops/device.h"

#include <sys/stat.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "aclnn/opdev/fp16_t.h"
#include "comm_ops/executor.h"
#include "rig.h"

using namespace comm_ops;

namespace {

constexpr aclrtMemMallocPolicy kPolicy = ACL_MEM_MALLOC_HUGE_FIRST;

uint64_t resident_device_bytes() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct stat file;
    if (std::filesystem::read_symlink(entry).string().find("device memory") != std::string::npos &&
        stat(entry.path().c_str(), &file) == 0) {
      return file.st_blocks * 512;
    }
  }
  rig::failed(__FILE__, __LINE__, "there is no heap");
}

int stage_one_count = 0;

// More words than either architecture has registers for, with doubles in between.
aclnnStatus scale_stage_one(const aclTensor* x, double factor, int64_t a, int64_t b, int64_t c,
                            int64_t d, int64_t e, int64_t f, double shift, int64_t g, bool negate,
                            uint64_t* workspace_bytes, aclOpExecutor** executor) {
  ++stage_one_count;
  return guarded([&] {
    auto* const value = static_cast<double*>(unwrap(x)->data());
    if (value == nullptr) throw Error(ACLNN_ERR_PARAM_NULLPTR, "x has no data");
    CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == -7 && negate);
    *executor = make_executor("Scale", *workspace_bytes = 64, [=](void* workspace) {
      CHECK(find_allocation(workspace)->bytes >= 64);
      *value = *value * factor + shift;
    });
  });
}

}  // namespace

SCENARIO(memory) {
  struct Block {
    unsigned char* start;
    size_t bytes;
    unsigned char fill;
  };
  std::vector<Block> live;
  const auto release = [&](size_t index) {
    const Block block = live[index];
    CHECK(static_cast<size_t>(std::count(block.start, block.start + block.bytes, block.fill)) ==
          block.bytes);
    CHECK(find_allocation(block.start + block.bytes - 1)->bytes == block.bytes);
    OK(aclrtFree(block.start));
    CHECK(!find_allocation(block.start));
    live.erase(live.begin() + index);
  };
  std::mt19937 random(1);
  void* first = nullptr;
  for (int step = 0; step < 1000; ++step) {
    void* address;
    const size_t bytes = 1 + random() % (step % 100 == 99 ? 3 << 20 : 5000);
    OK(aclrtMalloc(&address, bytes, kPolicy));
    CHECK(reinterpret_cast<uintptr_t>(address) % 512 == 0);
    if (step == 0) first = address;
    live.push_back({static_cast<unsigned char*>(address), bytes, static_cast<unsigned char>(step)});
    OK(aclrtMemset(address, bytes, step, bytes));
    if (random() % 3 > 0) release(random() % live.size());
  }
  while (!live.empty()) release(random() % live.size());

  // All holes have merged again, and freed pages go back to the system.
  void* address;
  OK(aclrtMalloc(&address, 80 << 20, ACL_MEM_MALLOC_NORMAL_ONLY));
  CHECK(address == first);
  std::memset(address, 1, 80 << 20);
  CHECK(resident_device_bytes() >= 80 << 20);
  OK(aclrtFree(address));
  CHECK(resident_device_bytes() < 4 << 20);
  size_t available, total;
  OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
  CHECK(available == total);

  REFUSED(aclrtFree(address), ACL_ERROR_RT_PARAM_INVALID, "already freed");
  REFUSED(aclrtMalloc(&address, 0, kPolicy), ACL_ERROR_INVALID_PARAM, "size is 0");
  for (const size_t bytes : {total + 1, SIZE_MAX})
    REFUSED(aclrtMalloc(&address, bytes, kPolicy), ACL_ERROR_RT_MEMORY_ALLOCATION, "available");
  char host[16] = {};
  const auto small = rig::buffer<char>(7, true);
  REFUSED(aclrtMemcpy(small.get(), 16, host, 16, ACL_MEMCPY_HOST_TO_DEVICE),
          ACL_ERROR_RT_PARAM_INVALID, "overrun its allocation by 8");
  REFUSED(aclrtMemcpy(host, 4, small.get(), 8, ACL_MEMCPY_DEVICE_TO_HOST),
          ACL_ERROR_RT_PARAM_INVALID, "room for 4");
}

SCENARIO(sizes_beyond_32_bits) {
  constexpr uint64_t kBytes = (uint64_t{1} << 32) + 4096;
  size_t available, total;
  OK(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total));
  if (available < kBytes + 4096) return;
  // Sparse, so it costs two pages.
  void* address;
  OK(aclrtMalloc(&address, kBytes, ACL_MEM_MALLOC_NORMAL_ONLY));
  static_cast<char*>(address)[kBytes - 1] = static_cast<char>(1 + self.rank);
  uint64_t seen = 0;
  OK(self.run(Signature("Probe"), [&](Call& call) {
    call.gather_in_turns(address, kBytes, 1, [&](const Turn& turn) {
      seen += turn.bytes;
      for (uint32_t rank = 0; rank < call.size(); ++rank)
        CHECK(static_cast<const char*>(turn.parts[rank])[turn.bytes - 1] ==
              static_cast<char>(1 + rank));
    });
  }));
  CHECK(seen == kBytes);
  OK(aclrtFree(address));
}

SCENARIO(devices_and_contexts) {
  REFUSED(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE, "already");
  CHECK(aclGetRecentErrMsg() == nullptr);
  REFUSED(aclrtSetDevice(64), ACL_ERROR_RT_INVALID_DEVICEID, "no device 64");
  aclrtContext context;
  OK(aclrtCreateContext(&context, 5));
  std::thread([&] {
    aclrtStream stream;
    REFUSED(aclrtCreateStream(&stream), ACL_ERROR_RT_CONTEXT_NULL, "aclrtSetDevice");
    OK(aclrtSetCurrentContext(context));
    CHECK(current_device() == 5);
    enqueue(nullptr, [] { CHECK(current_device() == 5); });
    enqueue(self.stream, [] { CHECK(current_device() == 0); });
    OK(aclrtSynchronizeDevice());
  }).join();
  OK(aclrtDestroyContext(context));
  REFUSED(aclrtSetCurrentContext(context), ACL_ERROR_RT_CONTEXT_NULL, "no longer");
  REFUSED(aclrtSynchronizeStream(context), ACL_ERROR_RT_INVALID_HANDLE, "stream does not exist");
}

// Needs asynchronous streams.
SCENARIO(streams_behave_like_a_card) {
  const auto memory = rig::buffer<unsigned char>(4, true);
  CHECK(memory[0] == 0xff);
  std::atomic<bool> released{false};
  aclrtStream other;
  aclrtEvent start, end;
  OK(aclrtCreateStream(&other));
  OK(aclrtCreateEvent(&start));
  OK(aclrtCreateEvent(&end));

  OK(aclrtRecordEvent(start, self.stream));
  enqueue(self.stream, [&] {
    while (!released) std::this_thread::yield();
  });
  OK(aclrtMemsetAsync(memory.get(), 4, 7, 1, self.stream));
  OK(aclrtRecordEvent(end, self.stream));
  OK(aclrtStreamWaitEvent(other, end));
  OK(aclrtMemcpyAsync(&memory[1], 1, &memory[0], 1, ACL_MEMCPY_DEVICE_TO_DEVICE, other));
  REFUSED(aclrtSynchronizeStreamWithTimeout(other, 5), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
          "still busy");
  float milliseconds;
  REFUSED(aclrtEventElapsedTime(&milliseconds, start, end), ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
          "endEvent");
  CHECK(memory[0] == 0xff);
  released = true;
  OK(aclrtSynchronizeStream(other));
  CHECK(memory[1] == 7);
  OK(aclrtEventElapsedTime(&milliseconds, start, end));
  CHECK(milliseconds > 0);

  enqueue(other, [] { throw Error(ACL_ERROR_RT_AICORE_EXCEPTION, "planted"); });
  OK(aclrtMemsetAsync(memory.get(), 4, 9, 1, other));
  OK(aclrtRecordEvent(end, other));
  OK(aclrtSynchronizeEvent(end));
  REFUSED(aclrtSynchronizeStream(other), ACL_ERROR_RT_AICORE_EXCEPTION, "planted");
  CHECK(memory[0] == 7);
  OK(aclrtSynchronizeStream(other));
  OK(aclrtDestroyEvent(start));
  OK(aclrtDestroyEvent(end));
  OK(aclrtDestroyStream(other));
}

SCENARIO(tensors) {
  const int64_t shape[] = {2, 3}, transposed[] = {1, 2}, huge[] = {INT64_MAX, 2},
                negative[] = {-1, 2};
  float storage[8];
  aclTensor* const plain =
      aclCreateTensor(shape, 2, ACL_FLOAT, nullptr, 2, ACL_FORMAT_ND, shape, 2, storage);
  aclTensor* const view =
      aclCreateTensor(shape, 2, ACL_FLOAT, transposed, 0, ACL_FORMAT_ND, shape, 2, storage);
  CHECK(unwrap(plain)->is_contiguous() && unwrap(plain)->bytes() == 24 &&
        unwrap(plain)->data() == storage + 2);
  CHECK(!unwrap(view)->is_contiguous());
  const aclTensor* const both[] = {plain, view};
  OK(aclDestroyTensorList(aclCreateTensorList(both, 2)));
  for (const int64_t* bad : {huge, negative}) {
    REFUSED(
        aclCreateTensor(bad, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, bad, 2, storage) == nullptr,
        true, "negative or too large");
  }
  REFUSED(aclCreateTensor(shape, 2, ACL_DT_UNDEFINED, nullptr, 0, ACL_FORMAT_ND, shape, 2,
                          storage) == nullptr,
          true, "aclDataType");
  const int64_t odd[] = {3, 3};
  aclTensor* const packed =
      aclCreateTensor(odd, 2, ACL_INT4, nullptr, 8, ACL_FORMAT_ND, odd, 2, storage);
  CHECK(unwrap(packed)->bytes() == 5 && unwrap(packed)->data() == storage + 1);
  OK(aclDestroyTensor(packed));
  REFUSED(aclCreateTensor(odd, 2, ACL_INT4, nullptr, 1, ACL_FORMAT_ND, odd, 2, storage) == nullptr,
          true, "whole byte");
  const aclIntArray* const array = aclCreateIntArray(shape, 2);
  CHECK(unwrap(array)->values == (std::vector<int64_t>{2, 3}));
  OK(aclDestroyIntArray(array));

  const op::fp16_t big = 2048.0f, one = 1;
  CHECK(big + one == 2048.0f && big + 1.0f == 2049.0f && 1.0f + big == 2049.0f && one < big &&
        one.val == 0x3c00);
}

SCENARIO(executors) {
  int runs = 0;
  char workspace[8];
  const auto make = [&] {
    return make_executor("Count", sizeof workspace, [&](void*) { ++runs; });
  };
  aclOpExecutor* executor = make();
  OK(self.complete(launch(workspace, 8, executor, self.stream)));
  REFUSED(launch(workspace, 8, executor, self.stream), ACLNN_ERR_PARAM_INVALID, "stage two frees");
  REFUSED(launch(nullptr, 8, make(), self.stream), ACLNN_ERR_PARAM_NULLPTR, "workspace is NULL");
  REFUSED(launch(workspace, 7, make(), self.stream), ACLNN_ERR_PARAM_INVALID, "asked for 8");
  REFUSED(launch(workspace, 8, nullptr, self.stream), ACLNN_ERR_PARAM_NULLPTR, "executor is NULL");

  OK(aclSetAclOpExecutorRepeatable(executor = make()));
  for (int repeat = 0; repeat < 3; ++repeat) OK(launch(workspace, 8, executor, self.stream));
  OK(self.complete(aclDestroyAclOpExecutor(executor)));
  CHECK(runs == 4);
  REFUSED(aclDestroyAclOpExecutor(executor), ACLNN_ERR_PARAM_INVALID, "no longer");
}

SCENARIO(prepared_call) {
  double first = 1, second = 10;
  aclTensor* const x =
      aclCreateTensor(nullptr, 0, ACL_DOUBLE, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, &first);
  const uint64_t words[] = {reinterpret_cast<uintptr_t>(x), 1,   2, 3, 4, 5, 6,
                            static_cast<uint64_t>(-7),      true};
  const double reals[] = {2, 0.5};
  CommOpsPreparedCall* call;
  OK(commOpsPrepareCall(reinterpret_cast<void*>(scale_stage_one), reinterpret_cast<void*>(launch),
                        words, 9, reals, 2, &x, 1, self.stream, &call));
  const auto run_on = [&](void* address) { return commOpsRunCall(call, &address); };
  OK(commOpsRunCall(call, nullptr));
  OK(run_on(&first));
  CHECK(first == 5.5 && stage_one_count == 1);
  REFUSED(run_on(nullptr), ACLNN_ERR_PARAM_NULLPTR, "x has no data");
  OK(run_on(&second));
  CHECK(first == 5.5 && second == 20.5 && stage_one_count == 3);
  OK(run_on(&first));
  CHECK(first == 11.5 && second == 20.5 && stage_one_count == 3);
  // Enough other addresses make it forget.
  std::vector<decltype(first)> others(100, 1);
  for (auto& other : others) OK(run_on(&other));
  OK(run_on(&second));
  CHECK(others.back() == 2.5 && second == 41.5 && stage_one_count == 104);
  commOpsDestroyCall(call);
  OK(aclDestroyTensor(x));
}
