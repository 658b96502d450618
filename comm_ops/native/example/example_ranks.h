// What every aclnn example does around its call: a thread, device, stream and communicator for each
// rank, float16 tensors, and a verdict. It uses only the vendor's C API, so it suits CANN too.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <list>
#include <numeric>
#include <random>
#include <string>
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

// Device memory between two guards. Their bytes are random, and small numbers in any float type,
// so that a copy from another guard changes them, and so does a sum.
class Allocation {
 public:
  Allocation(const char* name, size_t bytes, bool is_output, uint32_t seed)
      : name_(name), bytes_(bytes), is_output_(is_output), guards_(2 * kGuardBytes) {
    EXAMPLE_CHECK(aclrtMalloc(&memory_, bytes + 2 * kGuardBytes, ACL_MEM_MALLOC_HUGE_FIRST));
    std::mt19937 random(seed);
    const unsigned least = is_output ? 0x30 : 0x20;
    for (uint8_t& byte : guards_) byte = (least + random() % 15) | (random() & 0x80);
    for (int side : {0, 1}) {
      EXAMPLE_CHECK(aclrtMemcpy(guard(side), kGuardBytes, &guards_[side * kGuardBytes], kGuardBytes,
                                ACL_MEMCPY_HOST_TO_DEVICE));
    }
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { EXAMPLE_CHECK(aclrtFree(memory_)); }

  void* data() const { return static_cast<char*>(memory_) + kGuardBytes; }
  void rename(const char* name) { name_ = name; }

  // False if a store since the last look was an error. Each store is told once.
  bool check_guards(int device) {
    bool sound = true;
    for (int side : {0, 1}) {
      std::vector<uint8_t> now(kGuardBytes);
      EXAMPLE_CHECK(aclrtMemcpy(now.data(), kGuardBytes, guard(side), kGuardBytes,
                                ACL_MEMCPY_DEVICE_TO_HOST));
      size_t reach = 0;
      for (size_t i = 0; i < kGuardBytes; ++i) {
        uint8_t& before = guards_[side * kGuardBytes + i];
        if (now[i] != before) reach = std::max(reach, side ? i + 1 : kGuardBytes - i);
        before = now[i];
      }
      if (reach == 0) continue;
      const bool in_padding =
          is_output_ && side && reach <= -bytes_ % kBlockBytes && runs_ascend_c();
      std::fprintf(stderr, "device_%d: %sthe operator wrote up to %zu bytes %s of %s\n", device,
                   in_padding ? "warning: " : "", reach, side ? "past the end" : "before the start",
                   name_.c_str());
      sound = sound && in_padding;
    }
    return sound;
  }

 private:
  static constexpr size_t kGuardBytes = 64 << 10;
  static constexpr size_t kBlockBytes = 32;

  // An Ascend C kernel stores whole blocks, and CANN's allocator leaves room for that.
  static bool runs_ascend_c() {
    const char* chip = aclrtGetSocName();
    return chip == nullptr || std::string(chip) != "cpu";
  }

  void* guard(int side) const {
    return static_cast<char*>(memory_) + side * (kGuardBytes + bytes_);
  }

  std::string name_;
  size_t bytes_;
  bool is_output_;
  std::vector<uint8_t> guards_;
  void* memory_ = nullptr;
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
    allocations_.clear();
    EXAMPLE_CHECK(aclrtDestroyStream(stream_));
  }

  int id() const { return id_; }
  char* group() { return group_; }
  aclrtStream stream() const { return stream_; }
  bool passed() const { return compared_ && !wrong_; }

  // With guards on both sides, which `expect` looks at.
  void* allocate(size_t bytes) { return guarded("memory from allocate()", bytes, true); }

  Tensor input(const Shape& shape, const Values& content) {
    return tensor("an input", shape, content, false);
  }

  // Filled with NaN, so that an element which the operator leaves alone cannot pass.
  Tensor output(const Shape& shape) {
    const Values blank(size_of(shape), std::numeric_limits<float>::quiet_NaN());
    return tensor("an output", shape, blank, true);
  }

  // Waits for the stream, then compares exactly, and looks at all guards.
  void expect(const char* name, const Tensor& tensor, const Values& expected) {
    EXAMPLE_CHECK(aclrtSynchronizeStreamWithTimeout(stream_, kTimeoutMilliseconds));
    for (Allocation& allocation : allocations_) {
      if (allocation.data() == tensor.address) allocation.rename(name);
      if (!allocation.check_guards(id_)) wrong_ = true;
    }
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
  void* guarded(const char* name, size_t bytes, bool is_output) {
    if (bytes == 0) return nullptr;
    const auto seed = static_cast<uint32_t>(1000 * allocations_.size() + id_);
    return allocations_.emplace_back(name, bytes, is_output, seed).data();
  }

  Tensor tensor(const char* name, const Shape& shape, const Values& content, bool is_output) {
    const std::vector<op::fp16_t> halves(content.begin(), content.end());
    const size_t bytes = halves.size() * sizeof(op::fp16_t);
    void* address = guarded(name, bytes, is_output);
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

  int id_;
  char group_[128] = {};
  aclrtStream stream_ = nullptr;
  std::list<Allocation> allocations_;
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
