// What every aclnn example does around its call: a thread, device, stream and communicator for each
// rank, float16 tensors, and a verdict. It uses only the vendor's C API, so it suits CANN too.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "acl/acl.h"
#include "aclnn/acl_meta.h"
#include "aclnn/opdev/fp16_t.h"
#include "hccl/hccl.h"

#define EXAMPLE_CHECK(call) example::check((call), #call)

namespace example {

using Shape = std::vector<int64_t>;
using Values = std::vector<float>;

constexpr int kExitWrong = 1;
constexpr int kExitCallFailed = 3;
constexpr int32_t kTimeoutMilliseconds = 60000;

inline void check(int status, const char* call) {
  if (status == 0) return;
  const char* reason = aclGetRecentErrMsg();
  std::fprintf(stderr, "%s returned %d. %s\n", call, status, reason ? reason : "");
  std::fflush(nullptr);
  // The other ranks may be waiting for this one, so nothing is torn down.
  std::_Exit(kExitCallFailed);
}

inline size_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<size_t>());
}

// The values of input number `input` on `rank`; any rank can make any rank's. They are eighths
// within [-5, 5], so float16 holds a sum of up to 50 exactly, in whatever order it is added.
inline Values values(int input, int rank, const Shape& shape) {
  std::mt19937 random(1000 * input + rank);
  Values result(size_of(shape));
  for (float& value : result) value = (static_cast<float>(random() % 81) - 40) / 8;
  return result;
}

struct Tensor {
  aclTensor* handle;
  void* address;
};

class Rank {
 public:
  Rank(int id, HcclComm communicator) : id_(id) {
    EXAMPLE_CHECK(aclrtSetDevice(id));
    EXAMPLE_CHECK(aclrtCreateStream(&stream_));
    if (communicator) EXAMPLE_CHECK(HcclGetCommName(communicator, group_));
  }
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;
  ~Rank() {
    for (aclTensor* tensor : tensors_) EXAMPLE_CHECK(aclDestroyTensor(tensor));
    for (void* address : allocations_) EXAMPLE_CHECK(aclrtFree(address));
    EXAMPLE_CHECK(aclrtDestroyStream(stream_));
  }

  int id() const { return id_; }
  char* group() { return group_; }
  aclrtStream stream() const { return stream_; }
  bool passed() const { return compared_ && !wrong_; }

  void* allocate(size_t bytes) {
    if (bytes == 0) return nullptr;
    void* address = nullptr;
    EXAMPLE_CHECK(aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    allocations_.push_back(address);
    return address;
  }

  Tensor input(const Shape& shape, const Values& content) {
    const std::vector<op::fp16_t> halves(content.begin(), content.end());
    const size_t bytes = halves.size() * sizeof(op::fp16_t);
    void* address = allocate(bytes);
    EXAMPLE_CHECK(aclrtMemcpy(address, bytes, halves.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    Shape strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis > 1; --axis) {
      strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
    }
    aclTensor* handle = aclCreateTensor(shape.data(), shape.size(), ACL_FLOAT16, strides.data(), 0,
                                        ACL_FORMAT_ND, shape.data(), shape.size(), address);
    check(handle == nullptr, "aclCreateTensor");
    tensors_.push_back(handle);
    return {handle, address};
  }

  // Filled with NaN, so that an element which the operator leaves alone cannot pass.
  Tensor output(const Shape& shape) {
    return input(shape, Values(size_of(shape), std::numeric_limits<float>::quiet_NaN()));
  }

  // Waits for the stream, then compares exactly.
  void expect(const char* name, const Tensor& tensor, const Values& expected) {
    EXAMPLE_CHECK(aclrtSynchronizeStreamWithTimeout(stream_, kTimeoutMilliseconds));
    std::vector<op::fp16_t> actual(expected.size());
    const size_t bytes = actual.size() * sizeof(op::fp16_t);
    EXAMPLE_CHECK(
        aclrtMemcpy(actual.data(), bytes, tensor.address, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    size_t count = 0;
    size_t first = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      if (static_cast<float>(actual[i]) != expected[i] && count++ == 0) first = i;
    }
    compared_ = true;
    if (count == 0) return;
    wrong_ = true;
    std::fprintf(stderr, "device_%d: %zu of %zu elements of %s are wrong; [%zu] is %g, not %g\n",
                 id_, count, actual.size(), name, first, static_cast<float>(actual[first]),
                 expected[first]);
  }

 private:
  int id_;
  char group_[128] = {};
  aclrtStream stream_ = nullptr;
  std::vector<void*> allocations_;
  std::vector<aclTensor*> tensors_;
  bool compared_ = false;
  bool wrong_ = false;
};

// Runs `body` on each rank's thread and returns the exit status. One rank gets no communicator.
inline int run(const char* name, int rank_count, const std::function<void(Rank&)>& body) {
  EXAMPLE_CHECK(aclInit(nullptr));
  std::vector<int32_t> devices(rank_count);
  std::iota(devices.begin(), devices.end(), 0);
  for (int32_t device : devices) EXAMPLE_CHECK(aclrtSetDevice(device));
  std::vector<HcclComm> communicators(rank_count, nullptr);
  if (rank_count > 1) {
    EXAMPLE_CHECK(HcclCommInitAll(rank_count, devices.data(), communicators.data()));
  }

  std::vector<char> passed(rank_count, false);
  std::vector<std::thread> threads;
  for (int id : devices) {
    threads.emplace_back([&, id] {
      Rank rank(id, communicators[id]);
      body(rank);
      passed[id] = rank.passed();
      if (communicators[id]) EXAMPLE_CHECK(HcclCommDestroy(communicators[id]));
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int32_t device : devices) EXAMPLE_CHECK(aclrtResetDevice(device));
  EXAMPLE_CHECK(aclFinalize());

  int status = 0;
  for (int id : devices) std::printf("device_%d %s execute successfully.\n", id, name);
  for (int id : devices) {
    const char* outcome = passed[id] ? "successfully" : "failed";
    std::printf("device_%d %s golden compare %s.\n", id, name, outcome);
    if (!passed[id]) status = kExitWrong;
  }
  return status;
}

}  // namespace example
