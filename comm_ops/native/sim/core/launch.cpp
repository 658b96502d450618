#include "core/launch.h"

#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>

#include "comm_ops/interruption.h"
#include "core/causes.h"
#include "core/crashes.h"
#include "core/debugger_gate.h"
#include "core/journal.h"
#include "core/machine.h"
#include "core/rounds.h"
#include "core/separated_arguments.h"
#include "core/symmetric_heap.h"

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

// Hands the findings to whoever judges them, or else prints them and returns false. Of those that
// follow from another, only that one is printed.
bool deliver(const std::vector<Finding>& findings, const Settings& settings, const Launch& launch) {
  if (settings.collect_findings) {
    keep_findings(findings);
    return true;
  }
  if (journal::note_findings(findings, !SymmetricHeap::is_for_host(launch))) return true;
  std::set<std::string> printed;
  std::string text;
  for (const Finding& finding : findings) {
    const std::string origin = finding.origin().text();
    if (printed.insert(origin).second) text += "comm-ops: " + origin + '\n';
  }
  std::fputs(text.c_str(), stderr);
  return false;
}

LaunchOutcome conclude(Machine& machine, const Settings& settings) {
  machine.findings.drop_outdone_warnings();
  std::vector<Finding>& findings = machine.findings.all();
  for (Finding& finding : findings) {
    finding.kernel = machine.launch.kernel_name;
    finding.seed = settings.seed;
  }
  if (machine.sanitizer) find_causes(findings, machine.job);
  const bool is_judged_elsewhere = deliver(findings, settings, machine.launch);

  const Finding* worst = machine.findings.worst();
  const Severity failing = is_judged_elsewhere ? Severity::kFatal : Severity::kError;
  if (worst == nullptr || worst->severity < failing) return {};
  std::string message = worst->origin().text();
  if (worst->cause && worst->severity == Severity::kFatal) {
    message += "\n  the kernel could not go on after this";
  }
  return {machine.blocks_of_kind(true) > 0 ? kCubeCoreException : kVectorCoreException, message,
          true};
}

LaunchOutcome report_own_failure(const Launch& launch, const std::string& cause) {
  Finding finding = {"simulator-fault", Severity::kFatal, own_fault_message(cause), {}};
  finding.kernel = launch.kernel_name;
  finding.count = 1;
  deliver({finding}, current_settings(), launch);
  return {ACLNN_ERR_RUNTIME_ERROR, finding.text(), true};
}

LaunchOutcome simulate(const Launch& given, Job& job) {
  const Settings settings = current_settings();
  // None of these is on the stack. After a crash they are left as they are, since the debugger's
  // list and the threads of the cores still point to them.
  const auto separated = settings.sanitize ? std::make_unique<SeparatedArguments>(given) : nullptr;
  const auto owned =
      std::make_unique<Machine>(separated ? separated->launch() : given, settings, job);
  Machine& machine = *owned;
  const auto listing = std::make_unique<Listing>(machine);
  machine.tell(&Observer::launch_started, machine);
  const bool completed = run_in_rounds(machine);
  machine.scheduler.stop();
  if (completed) {
    machine.cross_core.check_consumed();
    for (RankGroup& group : machine.groups) group.server.check_protocol();
  }
  if (machine.sanitizer) machine.sanitizer->finish(completed);
  machine.tell(&Observer::launch_ended, machine);
  for (RankGroup& group : machine.groups) {
    if (!completed && !job.heap()) group.windows.reset();
    if (!machine.sanitizer) group.windows.history = {};
  }
  if (!completed && job.heap() && !job.is_apart()) job.heap()->recover();
  if (separated) separated->write_back(machine.sanitizer->saw_input_written());
  // The kernel was stopped from outside, so it did not hang.
  if (work_is_cancelled()) throw Error(ACLNN_ERR_RUNTIME_ERROR, "the launch was interrupted");
  return conclude(machine, settings);
}

LaunchOutcome simulate_or_throw(const Launch& launch, Job& job) {
  if (!SymmetricHeap::is_for_host(launch))
    wait_for_debugger(job.size() > 1 ? job.rank() : launch.device);
  LauncherEscape launcher;
  if (const int signal = sigsetjmp(launcher.escape, 0)) throw std::runtime_error(strsignal(signal));
  const LaunchOutcome outcome = simulate(launch, job);
  job.finish();
  return outcome;
}

}  // namespace

LaunchOutcome run_kernel(const Launch& launch) {
  if (!SymmetricHeap::is_for_host(launch)) journal::note_launch();
  try {
    if (const auto heap = launch.groups.empty() ? SymmetricHeap::current() : nullptr) {
      std::lock_guard lock(heap->turn);
      Job job(launch, *heap);
      return simulate_or_throw(heap->adapted(launch), job);
    }
    Job job(launch);
    return simulate_or_throw(launch, job);
  } catch (const Error& error) {
    return {error.code(), error.what()};
  } catch (const std::exception& error) {
    return report_own_failure(launch, cause_of(error));
  }
}

}  // namespace comm_ops::sim
