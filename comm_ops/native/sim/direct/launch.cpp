// Puts a direct launch on its stream, and runs it there.
#include "direct/include/comm_ops_direct/launch.h"

#include <alloca.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "acl/acl_rt.h"
#include "caller/caller_memory.h"
#include "comm_ops/executor.h"
#include "comm_ops/extensions.h"
#include "comm_ops/profile.h"
#include "core/machine.h"
#include "core/stack.h"
#include "direct/failures.h"
#include "direct/host_division.h"
#include "direct/launch_memory.h"
#include "host/kernel_choice.h"
#include "host/platform.h"
#include "sim/language.h"
#include "sim/ub_distances.h"

namespace comm_ops::direct {
namespace {

using sim::format;

constexpr int64_t kMostBlocks = 65535;

thread_local const Configuration* configuration = nullptr;
thread_local int32_t launch_error = 0;
// A stream that was made before the simulation started runs its work inside the call.
thread_local bool ran_at_once = false;

// Stream threads must not run a kernel while `exit` destroys the simulator. A thread's variables
// are the first thing that it destroys.
struct LaunchesEndFirst {
  ~LaunchesEndFirst() {
    if (syscall(SYS_gettid) == getpid()) DeviceMemory::instance().wait_for_all_launches();
  }
};

class QueuedLaunch {
 public:
  QueuedLaunch(const KernelCall& call, const DeviceKernel& kernel, PackedArguments arguments,
               const Configuration& configuration, const sim::ChipModel& model)
      : unit_(call.unit), kernel_(kernel), call_(call.call), arguments_(std::move(arguments)) {
    launch_.kernel_name = pending_->kernel = call.name;
    launch_.entry = enter_kernel;
    launch_.chip = {&sim::chip_named(model.soc), model.cube_cores, model.vector_cores};
    launch_.task_type = host::TaskTypeNamed(kernel.task_type);
    launch_.block_dim = static_cast<int>(configuration.blocks);
    launch_.auto_sync = unit_.auto_sync;
    pending_->place = {0, "the host", "", "launches it", configuration.file, configuration.line};
    for (const PackedArguments::Word& word : arguments_.words()) {
      const std::optional<Block> block = DeviceMemory::instance().block_at(word.value);
      if (block && !block->is_freed) pending_->uses[block->begin];
    }
    DeviceMemory::instance().add(pending_);
  }
  // Also if the stream drops it.
  ~QueuedLaunch() { DeviceMemory::instance().mark_done(*pending_); }

  void run() {
    LaunchMemory memory(arguments_, *pending_, launch_);
    memory_ = &memory;
    launch_.observers = {&memory};
    launch_.entry_data = this;
    launch_.device = current_device();
    const sim::LaunchOutcome outcome = sim::run_kernel(launch_);
    if (outcome.error == 0) return;
    const sim::Place& place = pending_->place;
    note_failure(format("kernel %s failed; it was launched at %s:%d%s%s", pending_->kernel.c_str(),
                        place.file.c_str(), place.line, outcome.is_finding ? "" : ": ",
                        outcome.is_finding ? "" : outcome.message.c_str()));
    throw Error(outcome.error, outcome.message);
  }

 private:
  // Each block gets the arguments on its own stack.
  static void enter_kernel(uint8_t** buffers) {
    const sim::Core& core = *sim::running_core;
    const auto& self = *static_cast<const QueuedLaunch*>(core.machine->launch.entry_data);
    const std::string& bytes = self.arguments_.bytes();
    auto* packed = static_cast<uint8_t*>(
        __builtin_alloca_with_align(bytes.size() + 1, 8 * PackedArguments::kAlignment));
    std::memcpy(packed, bytes.data(), bytes.size());
    self.memory_->relocate(packed, buffers);
    const std::vector<size_t>& offsets = self.arguments_.offsets();
    auto** values = static_cast<void**>(alloca((offsets.size() + 1) * sizeof(void*)));
    for (size_t i = 0; i < offsets.size(); ++i) values[i] = packed + offsets[i];

    if (self.unit_.start_block) self.unit_.start_block();
    if (self.unit_.keeps_ub_distances) sim::keep_ub_distances();
    sim::call_kernel(self.call_, core.is_cube ? self.kernel_.on_cube : self.kernel_.on_vector,
                     values);
  }

  const DeviceUnit& unit_;
  const DeviceKernel& kernel_;
  void (*const call_)(Code, void* const*);
  const PackedArguments arguments_;
  const std::shared_ptr<PendingLaunch> pending_ = std::make_shared<PendingLaunch>();
  sim::Launch launch_;
  const LaunchMemory* memory_ = nullptr;
};

const sim::ChipModel& model_for(const DeviceUnit& unit) {
  if (const std::string soc = soc_name(); !soc.empty() && soc != unit.soc) {
    throw Error(ACL_ERROR_INVALID_PARAM,
                format("it was built for %s, but the device is %s: compile it with --soc %s",
                       unit.soc, soc.c_str(), soc.c_str()));
  }
  const uint32_t cores = vector_core_count() != 0 ? vector_core_count() : unit.vector_cores;
  const sim::ChipModel& model = host::ModelOf(unit.soc, cores);
  if (model.vector_cores != cores) {
    throw Error(ACL_ERROR_INVALID_PARAM,
                format("no model of %s has %u vector cores", unit.soc, cores));
  }
  return model;
}

const DeviceKernel& kernel_for(const KernelCall& call) {
  for (size_t i = 0; i < call.unit.kernel_count; ++i) {
    if (std::strcmp(call.unit.kernels[i].tag, call.tag) == 0) return call.unit.kernels[i];
  }
  throw Error(ACL_ERROR_INTERNAL_ERROR, "the program has no device code for it");
}

void check(const Configuration& given, const sim::ChipModel& model) {
  if (given.blocks < 1 || given.blocks > kMostBlocks) {
    throw Error(ACL_ERROR_INVALID_PARAM, format("the number of blocks is %ld, but must be 1 to %ld",
                                                given.blocks, kMostBlocks));
  }
  const size_t ub_bytes = sim::chip_named(model.soc).bytes_of(sim::Space::kUb);
  if (given.dynamic_ub.bytes > ub_bytes) {
    throw Error(ACL_ERROR_INVALID_PARAM, format("it asks for %lu bytes of UB, but a core has %zu",
                                                given.dynamic_ub.bytes, ub_bytes));
  }
}

void enqueue_launch(const KernelCall& call, PackedArguments arguments) {
  if (configuration == nullptr) {
    throw Error(ACL_ERROR_INVALID_PARAM, "it was called as a function, without <<<...>>>");
  }
  const sim::ChipModel& model = model_for(call.unit);
  check(*configuration, model);
  const auto queued = std::make_shared<QueuedLaunch>(call, kernel_for(call), std::move(arguments),
                                                     *configuration, model);
  aclOpExecutor* const executor = make_executor(call.name, 0, [queued](void*) {
    ran_at_once = true;
    queued->run();
  });
  if (profiling()) describe_executor(executor, {}, {}, configuration->blocks);
  if (const int32_t code = comm_ops::launch(nullptr, 0, executor, configuration->stream)) {
    throw Error(code, aclGetRecentErrMsg());
  }
}

// A launch returns nothing, so its stream's next synchronisation fails too.
[[noreturn]] void refuse_launch(const KernelCall& call, const Error& reason) {
  const std::string place =
      configuration ? format("%s:%d: ", configuration->file, configuration->line) : "";
  const Error error(reason.code(), format("%skernel %s was not launched: %s", place.c_str(),
                                          call.name, reason.what()));
  note_failure(std::string("error: ") + error.what());
  try {
    enqueue(configuration ? configuration->stream : nullptr, [error] { throw error; });
  } catch (const Error&) {
    // The stream itself was at fault, or ran that at once.
  }
  throw error;
}

ChipDescription describe_chip() {
  const sim::ChipModel& model = host::ModelOf(soc_name().c_str(), vector_core_count());
  const sim::ChipFacts& facts = sim::chip_named(model.soc);
  return {model.name, model.cube_cores, model.vector_cores, facts.bytes_of(sim::Space::kUb),
          uint64_t{facts.l2_kib} << 10};
}

}  // namespace

Configuration::Configuration(int64_t blocks, DynamicUb dynamic_ub, void* stream, const char* file,
                             int line)
    : blocks(blocks),
      dynamic_ub(dynamic_ub),
      stream(stream),
      file(file),
      line(line),
      outer_(std::exchange(configuration, this)) {}

Configuration::~Configuration() { configuration = outer_; }

void start_simulation(const char* soc, uint32_t vector_cores) {
  thread_local LaunchesEndFirst at_exit;
  watch_device_memory(&DeviceMemory::instance());
  describe_chip_with(describe_chip);
  go_on_after_divisions_in(soc);  // the name is a constant of the program or library
  // A process that is at work when it loads a library has made its own choices.
  if (current_device() >= 0) return;
  commOpsSetSimulation(1);
  guarded([&] {
    const std::string chosen = soc_name();
    if (!chosen.empty() && chosen != soc) return;
    commOpsSetSoc(soc, vector_core_count() != 0 ? vector_core_count() : vector_cores);
  });
}

void launch(const KernelCall& call, const Argument* arguments, size_t count) {
  if (sim::launch_is_held()) return;
  ran_at_once = false;
  const int32_t code = guarded([&] {
    try {
      enqueue_launch(call, PackedArguments(call.parameter_names, arguments, count));
    } catch (const Error& error) {
      // Then it is the kernel's own failure.
      if (ran_at_once) throw;
      refuse_launch(call, error);
    }
  });
  if (ran_at_once) DeviceMemory::instance().synchronized();
  if (launch_error == 0) launch_error = code;
}

}  // namespace comm_ops::direct

void comm_ops::sim::use_system_workspace(uint8_t* workspace) {
  running_core->identity.system_workspace = workspace;
  running_core->identity.system_workspace_bytes = direct::kSystemWorkspaceBytes;
}

// The code of this thread's first failed launch since the last call, or 0.
extern "C" COMM_OPS_API int32_t comm_ops_sim_take_launch_error() {
  return std::exchange(comm_ops::direct::launch_error, 0);
}
