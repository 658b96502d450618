// Both stages of an operator behind one foreign call, since ctypes charges for every argument.
#include <algorithm>
#include <array>
#include <utility>

#include "comm_ops/extensions.h"
#include "comm_ops/tensor.h"
#include "heap.h"
#include "stream.h"
#include "text.h"

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "call_stage_one relies on the x86-64 or AArch64 calling convention"
#endif

using namespace comm_ops;

namespace {

constexpr size_t kMaxWords = 40;
constexpr size_t kMaxReals = 8;
// A model's layers share a prepared call, each with weights of its own.
constexpr size_t kMaxStaged = 64;

using Words = std::array<uint64_t, kMaxWords>;
using Reals = std::array<double, kMaxReals>;
using StageTwo = aclnnStatus (*)(void*, uint64_t, aclOpExecutor*, aclrtStream);

// Both conventions hand out integer and floating-point registers independently, give each further
// word an 8-byte stack slot, and let the callee ignore surplus arguments. So one prototype fits
// all.
template <size_t... kWord, size_t... kReal>
aclnnStatus call_stage_one(void* function, const Words& words, const Reals& reals,
                           std::index_sequence<kWord...>, std::index_sequence<kReal...>) {
  using StageOne = aclnnStatus (*)(decltype(+reals[kReal])..., decltype(+words[kWord])...);
  return reinterpret_cast<StageOne>(function)(reals[kReal]..., words[kWord]...);
}

// What stage one gave for tensors at these addresses.
struct Staged {
  uintptr_t digest;  // of the addresses, for a quick search
  std::vector<void*> addresses;
  aclOpExecutor* executor;
  uint64_t workspace_bytes;
};

}  // namespace

struct CommOpsPreparedCall {
  void* stage_one = nullptr;
  StageTwo stage_two = nullptr;
  Words words{};
  Reals reals{};
  std::vector<Tensor*> tensors;
  aclrtStream stream_handle = nullptr;
  std::shared_ptr<Stream> stream;

  // Stage one's results; the last two words point here.
  uint64_t workspace_bytes = 0;
  aclOpExecutor* executor = nullptr;

  std::vector<void*> addresses;
  std::vector<Staged> staged;
  size_t current = 0;   // the one that ran last
  size_t replaced = 0;  // how many have made room, each time the oldest

  void* workspace = nullptr;
  uint64_t workspace_capacity = 0;

  void drop_executors() {
    for (const Staged& each : staged) aclDestroyAclOpExecutor(each.executor);
    staged.clear();
    replaced = 0;
  }

  void drop_workspace() {
    if (workspace != nullptr) aclrtFree(std::exchange(workspace, nullptr));
    workspace_capacity = 0;
  }

  void rebind(void* const* given) {
    for (size_t index = 0; index < tensors.size(); ++index) {
      if (tensors[index] != nullptr) tensors[index]->storage = addresses[index] = given[index];
    }
  }

  uintptr_t digest() const {
    uintptr_t sum = 0;
    for (void* const address : addresses) sum = sum * 31 + reinterpret_cast<uintptr_t>(address);
    return sum;
  }

  // Whether stage one has run for the present addresses. If so, its results become the current.
  bool find_staged() {
    const uintptr_t wanted = digest();
    const auto fits = [&](const Staged& each) {
      return each.digest == wanted && each.addresses == addresses;
    };
    if (current < staged.size() && fits(staged[current])) return true;
    current = std::find_if(staged.begin(), staged.end(), fits) - staged.begin();
    return current < staged.size();
  }

  void keep_staged() {
    Staged fresh{digest(), addresses, executor, workspace_bytes};
    if (staged.size() < kMaxStaged) {
      current = staged.size();
      staged.push_back(std::move(fresh));
    } else {
      current = replaced++ % kMaxStaged;
      aclDestroyAclOpExecutor(std::exchange(staged[current], std::move(fresh)).executor);
    }
  }

  // See commOpsResizeCall.
  void resize(const int64_t* next, const int64_t* end) {
    drop_executors();
    for (Tensor* tensor : tensors) {
      Dims shape = tensor->shape;
      std::copy_n(next, shape.size(), shape.values);
      next += shape.size();
      if (shape == tensor->shape) continue;
      tensor->shape = tensor->storage_shape = shape;
      uint64_t step = 1;
      for (size_t axis = shape.size(); axis-- > 0; step *= std::max<int64_t>(shape[axis], 1)) {
        tensor->strides.values[axis] = step;
      }
    }
    while (next < end) {
      uint64_t& word = words.at(*next++);
      if (const int64_t length = *next++; length < 0) {
        word = *next++;
      } else {
        reinterpret_cast<IntArray*>(word)->values.assign(next, next + length);
        next += length;
      }
    }
  }

  aclnnStatus prepare() {
    if (const aclnnStatus status =
            call_stage_one(stage_one, words, reals, std::make_index_sequence<kMaxWords>(),
                           std::make_index_sequence<kMaxReals>())) {
      return status;
    }
    aclnnStatus status = aclSetAclOpExecutorRepeatable(executor);
    if (status == ACLNN_SUCCESS && workspace_bytes > workspace_capacity) {
      drop_workspace();
      status = guarded([&] {
        workspace = Heap::instance().allocate(workspace_bytes, /*huge_pages=*/true);
        workspace_capacity = workspace_bytes;
      });
      // Stage two refuses a call with no workspace, and so tells the peers.
      if (status != ACLNN_SUCCESS) stage_two(nullptr, 0, executor, stream_handle);
    }
    if (status == ACLNN_SUCCESS) status = guarded([&] { keep_staged(); });
    if (status != ACLNN_SUCCESS) aclDestroyAclOpExecutor(executor);
    return status;
  }
};

aclError commOpsPrepareCall(void* stageOne, void* stageTwo, const uint64_t* words,
                            uint32_t wordCount, const double* reals, uint32_t realCount,
                            aclTensor* const* tensors, uint32_t tensorCount, aclrtStream stream,
                            CommOpsPreparedCall** call) {
  return entry_point(__func__, [&] {
    require(stageOne, "stageOne");
    require(stageTwo, "stageTwo");
    require(call, "call");
    if (wordCount > 0) require(words, "words");
    if (realCount > 0) require(reals, "reals");
    if (tensorCount > 0) require(tensors, "tensors");
    if (wordCount > kMaxWords - 2 || realCount > kMaxReals) {
      fail(ACL_ERROR_INVALID_PARAM, "stage one may take at most %zu words and %zu reals",
           kMaxWords - 2, kMaxReals);
    }
    auto prepared = std::make_unique<CommOpsPreparedCall>();
    prepared->stage_one = stageOne;
    prepared->stage_two = reinterpret_cast<StageTwo>(stageTwo);
    std::copy_n(words, wordCount, prepared->words.begin());
    prepared->words[wordCount] = reinterpret_cast<uintptr_t>(&prepared->workspace_bytes);
    prepared->words[wordCount + 1] = reinterpret_cast<uintptr_t>(&prepared->executor);
    std::copy_n(reals, realCount, prepared->reals.begin());
    for (uint32_t index = 0; index < tensorCount; ++index) {
      prepared->tensors.push_back(reinterpret_cast<Tensor*>(tensors[index]));
      prepared->addresses.push_back(tensors[index] ? prepared->tensors.back()->storage : nullptr);
    }
    prepared->stream_handle = stream;
    prepared->stream = find_stream(stream);
    *call = prepared.release();
  });
}

aclError commOpsRunCall(CommOpsPreparedCall* call, void* const* addresses) {
  if (call == nullptr) return record_error(ACL_ERROR_INVALID_PARAM, "commOpsRunCall: call is NULL");
  if (addresses != nullptr) call->rebind(addresses);
  if (!call->find_staged()) {
    if (const aclnnStatus status = call->prepare()) return status;
  }
  const Staged& staged = call->staged[call->current];
  const aclnnStatus status = call->stage_two(call->workspace, staged.workspace_bytes,
                                             staged.executor, call->stream_handle);
  if (status != ACLNN_SUCCESS || !call->stream->asynchronous()) return status;
  return guarded([&] { call->stream->synchronize(); });
}

// Gives a prepared call other sizes, for comm_ops/pytorch/launchers.py. `numbers` starts with the
// lengths of all its tensors; one whose lengths change becomes contiguous. Then come words to
// change: an index, -1 and the value, or for an aclIntArray an index, a length and the items.
extern "C" ACL_FUNC_VISIBILITY aclError commOpsResizeCall(CommOpsPreparedCall* call,
                                                          const int64_t* numbers, uint32_t count) {
  return entry_point(__func__, [&] {
    require(call, "call");
    require(numbers, "numbers");
    call->resize(numbers, numbers + count);
  });
}

void commOpsDestroyCall(CommOpsPreparedCall* call) {
  if (call == nullptr) return;
  call->drop_executors();
  call->drop_workspace();
  delete call;
}
