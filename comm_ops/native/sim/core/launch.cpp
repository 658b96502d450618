#include "core/launch.h"

#include <cstdio>
#include <mutex>

#include "core/crashes.h"
#include "core/machine.h"
#include "core/rounds.h"

comm_ops::sim::DebugLaunch* comm_ops_sim_launches = nullptr;
comm_ops::sim::DebugCore* volatile comm_ops_sim_focus = nullptr;

namespace comm_ops::sim {
namespace {

constexpr int kCubeCoreException = 507015;
constexpr int kVectorCoreException = 507035;

// Keeps a launch in the debugger's list.
class Listing {
 public:
  explicit Listing(Machine& machine) {
    for (Core& core : machine.cores) cores_.push_back(&core);
    const Launch& launch = machine.launch;
    std::lock_guard lock(mutex_);
    entry_ = {comm_ops_sim_launches,
              launch.kernel_name.c_str(),
              machine.rank,
              launch.device,
              launch.stream,
              launches_++,
              static_cast<int32_t>(cores_.size()),
              cores_.data()};
    comm_ops_sim_launches = &entry_;
  }
  ~Listing() {
    std::lock_guard lock(mutex_);
    DebugLaunch** link = &comm_ops_sim_launches;
    while (*link != &entry_) link = &(*link)->next;
    *link = entry_.next;
    if (std::count(cores_.begin(), cores_.end(), comm_ops_sim_focus)) comm_ops_sim_focus = nullptr;
  }

 private:
  static inline std::mutex mutex_;
  static inline int32_t launches_ = 0;
  std::vector<DebugCore*> cores_;
  DebugLaunch entry_;
};

LaunchOutcome deliver(Machine& machine, const Settings& settings) {
  std::string text;
  for (Finding& finding : machine.findings.all()) {
    finding.kernel = machine.launch.kernel_name;
    finding.seed = settings.seed;
    text += "comm-ops: " + finding.text() + '\n';
  }
  if (settings.collect_findings) {
    keep_findings(machine.findings.all());
  } else {
    std::fputs(text.c_str(), stderr);
  }
  const Finding* worst = machine.findings.worst();
  const Severity failing = settings.collect_findings ? Severity::kFatal : Severity::kError;
  if (worst == nullptr || worst->severity < failing) return {};
  return {machine.blocks_of_kind(true) > 0 ? kCubeCoreException : kVectorCoreException,
          worst->text()};
}

LaunchOutcome simulate(const Launch& launch, Job& job) {
  const Settings settings = current_settings();
  Machine machine(launch, settings, job);
  const Listing listing(machine);
  const bool completed = run_in_rounds(machine);
  machine.scheduler.stop();
  if (completed) {
    machine.cross_core.check_consumed();
    for (RankGroup& group : machine.groups) group.server.check_protocol();
  }
  if (machine.sanitizer) machine.sanitizer->finish(completed);
  for (RankGroup& group : machine.groups) {
    if (!completed) group.windows.reset();
    if (!machine.sanitizer) group.windows.history = {};
  }
  return deliver(machine, settings);
}

}  // namespace

LaunchOutcome run_kernel(const Launch& launch) {
  try {
    Job job(launch);
    const LaunchOutcome outcome = simulate(launch, job);
    job.finish();
    return outcome;
  } catch (const Error& error) {
    return {error.code(), error.what()};
  } catch (const std::exception& error) {
    return {ACLNN_ERR_RUNTIME_ERROR, own_fault_message(error.what())};
  }
}

}  // namespace comm_ops::sim
