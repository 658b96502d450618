// Makes the operators that a library registers for the NPU run on CPU tensors. It is linked last
// into that library, and is no part of comm-ops' own libraries, since it needs libtorch.
#include "comm_ops_torch/bridge.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "acl/acl.h"
#include "caller/caller_memory.h"
#include "comm_ops/extensions.h"

extern "C" int32_t comm_ops_sim_take_launch_error();

namespace comm_ops::torch_bridge {
namespace {

using c10::DispatchKey;
using sim::Role;

constexpr uint16_t kPoison = 0xffff;  // NaN in every floating-point type
constexpr size_t kBlockBytes = 32;

// The harness gives guarded memory, and describes it itself.
struct Supplier {
  void* (*allocate)(uint64_t bytes) = nullptr;
  std::vector<void*> released;
  int32_t failure = 0;
};

// Never destroyed, since tensors outlive this library's variables.
struct State {
  std::mutex mutex;
  std::unordered_map<void*, bool> is_supplied;  // by each live allocation
  Supplier supplier;
  c10::Allocator* usual_allocator = c10::GetCPUAllocator();
  std::string operators;
  std::vector<c10::RegistrationHandleRAII> registrations;
};

State& state() {
  static State* const kept = new State;
  return *kept;
}

void require_success(aclError code) {
  if (code == ACL_SUCCESS) return;
  const char* const message = aclGetRecentErrMsg();
  TORCH_CHECK(false, message ? message : "the simulator failed", " (error ", code, ")");
}

// One call of an operator, and the memory that was described for it.
class Call {
 public:
  static inline thread_local Call* current = nullptr;

  Call() : outer_(std::exchange(current, this)) { immediate_stream(); }
  ~Call() {
    current = outer_;
    for (const auto& [data, number] : descriptions_) comm_ops_sim_forget(number);
  }

  void describe(const std::string& name, void* data, size_t bytes, Role role, size_t padding) {
    descriptions_.emplace(
        data, comm_ops_sim_describe(name.c_str(), data, bytes, static_cast<int32_t>(role), padding,
                                    kPoison));
  }

  void* allocate(size_t bytes) {
    const size_t padding = -bytes % kBlockBytes;
    void* data = nullptr;
    require_success(aclrtMalloc(&data, bytes + padding, ACL_MEM_MALLOC_HUGE_FIRST));
    // Unless ACL has written it, it would count as unwritten even after torch has.
    require_success(aclrtMemset(data, bytes + padding, kPoison & 0xff, bytes + padding));
    describe("new tensor " + std::to_string(++allocations_), data, bytes, Role::kWorkspace,
             padding);
    return data;
  }

  void forget(void* data) {
    const auto [first, last] = descriptions_.equal_range(data);
    for (auto each = first; each != last; ++each) comm_ops_sim_forget(each->second);
    descriptions_.erase(first, last);
    if (outer_ != nullptr) outer_->forget(data);
  }

 private:
  Call* const outer_;
  std::unordered_multimap<void*, uint64_t> descriptions_;
  int allocations_ = 0;
};

// Inside a call it gives poisoned device memory. Anywhere else it is torch's own.
class Allocator : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (Call::current == nullptr || bytes == 0) return state().usual_allocator->allocate(bytes);
    const auto supplied = state().supplier.allocate;
    void* const data = supplied ? supplied(bytes) : Call::current->allocate(bytes);
    TORCH_CHECK(data != nullptr, "the device has no room for ", bytes, " bytes");
    const std::lock_guard lock(state().mutex);
    state().is_supplied[data] = supplied != nullptr;
    return {data, data, release, c10::DeviceType::CPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* data) {
    std::unique_lock lock(state().mutex);
    const auto allocation = state().is_supplied.extract(data);
    if (allocation && allocation.mapped()) return state().supplier.released.push_back(data);
    lock.unlock();
    if (!allocation) return state().usual_allocator->raw_deallocate(data);
    if (Call::current != nullptr) Call::current->forget(data);
    aclrtFree(data);
  }
};

void describe_argument(const std::string& name, const c10::IValue& value) {
  if (value.isTensor()) describe(name.c_str(), value.toTensor());
  if (!value.isList()) return;
  size_t index = 0;
  for (const c10::IValue& item : value.toListRef()) {
    describe_argument(name + '[' + std::to_string(index++) + ']', item);
  }
}

template <DispatchKey kRegistered>
void run(const c10::OperatorHandle& op, c10::Stack* stack) {
  const Call call;
  const auto& arguments = op.schema().arguments();
  for (size_t index = 0; index < arguments.size(); ++index) {
    describe_argument(arguments[index].name(), (*stack)[stack->size() - arguments.size() + index]);
  }
  op.callBoxedForDispatchKey(kRegistered, *stack);
  synchronize();
}

void do_nothing(const c10::OperatorHandle& op, c10::Stack* stack) {
  stack->resize(stack->size() - op.schema().arguments().size());
}

template <c10::KernelFunction::BoxedKernelFunction* kKernel>
void add_kernel(const c10::OperatorName& name, DispatchKey key) {
  state().registrations.push_back(c10::Dispatcher::singleton().registerImpl(
      name, key, c10::KernelFunction::makeFromBoxedFunction<kKernel>(), std::nullopt, nullptr,
      "comm-ops' simulator"));
}

// The operators that have a kernel under one key now, and had none when this was made.
template <DispatchKey kRegistered>
class Newcomers {
 public:
  Newcomers() {
    for (c10::OperatorName& name : registered()) earlier_.insert(std::move(name));
  }

  std::vector<c10::OperatorName> list() const {
    std::vector<c10::OperatorName> names;
    for (const c10::OperatorName& name : registered()) {
      // torch's own operators must go on working on CPU tensors.
      if (!earlier_.count(name) && name.getNamespace() != "aten") names.push_back(name);
    }
    return names;
  }

  // `served` has the operators that an earlier key has taken.
  void serve(std::initializer_list<DispatchKey> keys,
             std::unordered_set<c10::OperatorName>& served) const {
    for (const c10::OperatorName& name : list()) {
      if (!served.insert(name).second) continue;
      for (const DispatchKey key : keys) add_kernel<run<kRegistered>>(name, key);
    }
  }

 private:
  static std::vector<c10::OperatorName> registered() {
    return c10::Dispatcher::singleton().getRegistrationsForDispatchKey(kRegistered);
  }

  std::unordered_set<c10::OperatorName> earlier_;
};

struct Registrations {
  Newcomers<DispatchKey::PrivateUse1> npu;
  Newcomers<DispatchKey::AutogradPrivateUse1> npu_autograd;
  Newcomers<DispatchKey::CompositeExplicitAutograd> any_device;
  Newcomers<DispatchKey::CompositeImplicitAutograd> any_key;

  bool serve() const {
    std::unordered_set<c10::OperatorName> served, differentiated;
    npu.serve({DispatchKey::CPU}, served);
    npu_autograd.serve({DispatchKey::AutogradCPU}, differentiated);
    any_device.serve({DispatchKey::CPU}, served);
    any_key.serve({DispatchKey::CPU, DispatchKey::AutogradCPU}, served);
    for (const auto& name : served) state().operators += c10::toString(name) + '\n';

    // No kernel outlives the call that launched it, so there is nothing to record.
    const auto record = c10::Dispatcher::singleton().findSchema({"aten::record_stream", ""});
    if (record && !record->hasKernelForDispatchKey(DispatchKey::CPU)) {
      add_kernel<do_nothing>(record->operator_name(), DispatchKey::CPU);
    }
    c10::SetCPUAllocator(new Allocator);
    return true;
  }
};

// The first is made before the library's own variables, and the second after them.
const Registrations registrations __attribute__((init_priority(101)));
[[maybe_unused]] const bool is_served = registrations.serve();

}  // namespace

void* immediate_stream() {
  static const aclrtStream stream = [] {
    int32_t device = 0;
    if (aclrtGetDevice(&device) != ACL_SUCCESS) {
      aclGetRecentErrMsg();
      require_success(aclrtSetDevice(0));
    }
    aclrtStream made = nullptr;
    commOpsSetSimulation(false);
    const aclError code = aclrtCreateStream(&made);
    commOpsSetSimulation(true);
    require_success(code);
    return made;
  }();
  return stream;
}

void synchronize() {
  immediate_stream();
  aclError code = comm_ops_sim_take_launch_error();
  if (code == ACL_SUCCESS) code = aclrtSynchronizeDevice();
  if (code != ACL_SUCCESS) state().supplier.failure = code;
  require_success(code);
}

void describe(const char* name, const at::Tensor& tensor) {
  if (Call::current == nullptr || !tensor.defined() || !tensor.is_cpu()) return;
  if (!tensor.has_storage() || tensor.layout() != c10::kStrided || tensor.numel() == 0) return;
  size_t last = 0;
  for (int64_t axis = 0; axis < tensor.dim(); ++axis) {
    last += (tensor.size(axis) - 1) * tensor.stride(axis);
  }
  void* const data = const_cast<void*>(tensor.const_data_ptr());
  const size_t bytes = (last + 1) * tensor.element_size();
  // Many schemas do not mark what the operator writes, so any tensor takes stores.
  if (!comm_ops_sim_is_described(data, bytes)) {
    Call::current->describe(name, data, bytes, Role::kMemory, 0);
  }
}

}  // namespace comm_ops::torch_bridge

// For the harness.
#pragma GCC visibility push(default)
extern "C" {

// A line for each operator that this library serves on CPU tensors.
const char* comm_ops_torch_operators() { return comm_ops::torch_bridge::state().operators.c_str(); }

void comm_ops_torch_supply_memory(void* (*allocate)(uint64_t bytes)) {
  comm_ops::torch_bridge::state().supplier.allocate = allocate;
}

// Supplied memory that no tensor uses any more, or null.
void* comm_ops_torch_take_released() {
  auto& state = comm_ops::torch_bridge::state();
  const std::lock_guard lock(state.mutex);
  if (state.supplier.released.empty()) return nullptr;
  void* const data = state.supplier.released.back();
  state.supplier.released.pop_back();
  return data;
}

// The code of a kernel that has failed since the last time, or 0.
int32_t comm_ops_torch_take_failure() {
  const int32_t unseen = comm_ops_sim_take_launch_error();
  const int32_t thrown = std::exchange(comm_ops::torch_bridge::state().supplier.failure, 0);
  return thrown ? thrown : unseen;
}
}
#pragma GCC visibility pop
