#include "core/crashes.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <mutex>
#include <utility>

#include "core/code_lines.h"
#include "core/machine.h"
#include "core/small_pointers.h"
#include "core/stack.h"
#include "core/zero_division.h"

namespace comm_ops::sim {
namespace {

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, kInterruptSignal};

constexpr uintptr_t kContextBytes = 16 * 1024;
// After the handler and the signal's trampoline comes the instruction itself, then its callers.
constexpr int kFaultingFrame = 2;
constexpr int kMostIgnoredInterrupts = 40;
// The store and the load of a structure are both announced before either is made.
constexpr uint64_t kAccessesOfACopy = 2;

struct sigaction previous_actions[NSIG];
thread_local void* fault_address;
thread_local void* frames[48];
thread_local int frame_count;
thread_local int handled_signal;
thread_local int ignored_interrupts;
thread_local uintptr_t stack_limit;
thread_local LauncherEscape* launcher_escape;

bool struck_in_simulator() {
  return runs_simulator_code(frames + kFaultingFrame, frame_count - kFaultingFrame);
}

// The kernel is to blame for this, even if the last frame that did not fit is the simulator's.
bool overflowed_stack(int signal) {
  constexpr uintptr_t kLargestFrame = 1 << 20;
  return signal == SIGSEGV &&
         stack_limit - reinterpret_cast<uintptr_t>(fault_address) < kLargestFrame;
}

bool sends_to_ub(const Core& core, int signal, const siginfo_t& info, void* context) {
  const auto address = reinterpret_cast<uintptr_t>(info.si_addr);
  return signal == SIGSEGV && info.si_code == SEGV_MAPERR && address < core.ub_bytes &&
         core.calls - core.small_pointer_call < kAccessesOfACopy && core.has_small_pointer &&
         move_base_register(context, address, reinterpret_cast<uintptr_t>(core.ub));
}

// The fault is in the kernel's own code, so this may allocate.
bool goes_on_after_division(Core& core, int signal, const siginfo_t& info, void* context) {
  if (signal != SIGFPE || info.si_code != FPE_INTDIV || struck_in_simulator()) return false;
  if (!skip_division_by_zero(context)) return false;
  const uintptr_t* instructions = reinterpret_cast<const uintptr_t*>(frames + kFaultingFrame);
  std::vector<uintptr_t> calls(instructions, instructions + frame_count - kFaultingFrame);
  for (size_t i = 1; i < calls.size(); ++i) --calls[i];
  // Also with the sanitizer off, since nothing else would explain a wrong result.
  core.machine->findings.add({"division-by-zero",
                              Severity::kWarning,
                              kDivisionByZero,
                              {core.place({"divides", site_in_code(calls.data(), calls.size())})}});
  return true;
}

// The launching thread also runs the transport, and through it Python. No jump may leave those.
bool is_crash_of_launcher(int signal, const siginfo_t& info) {
  const bool is_own_abort =
      signal == SIGABRT && info.si_code == SI_TKILL && info.si_pid == getpid();
  if (signal == kInterruptSignal || (info.si_code <= 0 && !is_own_abort)) return false;
  Dl_info simulator, library;
  dladdr(previous_actions, &simulator);
  for (int i = kFaultingFrame; i < frame_count && dladdr(frames[i], &library); ++i) {
    if (library.dli_fbase == simulator.dli_fbase) return true;
    if (!std::strstr(library.dli_fname, "/libc.so") &&
        !std::strstr(library.dli_fname, "/libstdc++"))
      break;
  }
  return false;
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (running_core != nullptr) {
    if (sends_to_ub(*running_core, signal, *info, context)) return;
    if (signal == kInterruptSignal && handled_signal != 0) return;
    // A smashed stack may make the backtrace fault too, which brings the thread here again.
    if (handled_signal == 0) {
      handled_signal = signal;
      fault_address = info->si_addr;
      frame_count = 0;
      frame_count = backtrace(frames, std::size(frames));
    }
    if (handled_signal == signal && goes_on_after_division(*running_core, signal, *info, context)) {
      handled_signal = 0;
      return;
    }
    // The simulator may hold a lock of malloc here. The interrupt comes again, to find the kernel.
    if (signal == kInterruptSignal && struck_in_simulator() &&
        ++ignored_interrupts < kMostIgnoredInterrupts) {
      handled_signal = 0;
      return;
    }
    ignored_interrupts = 0;
    siglongjmp(running_core->escape, std::exchange(handled_signal, 0));
  }
  if (LauncherEscape* launcher = std::exchange(launcher_escape, nullptr)) {
    frame_count = backtrace(frames, std::size(frames));
    if (is_crash_of_launcher(signal, *info)) siglongjmp(launcher->escape, signal);
    launcher_escape = launcher;
  }
  // An interrupt that arrives just after its core has finished.
  if (signal == kInterruptSignal && info->si_code == SI_TKILL) return;
  sigaction(signal, &previous_actions[signal], nullptr);
  // Should that handler pass the signal back here, the default ends the circle.
  previous_actions[signal].sa_handler = SIG_DFL;
  const bool will_recur = info->si_code > 0 && signal != kInterruptSignal;
  if (!will_recur) raise(signal);
}

// False unless the instruction is of a line of the operator's own.
bool locate(uintptr_t instruction, Place& place) {
  Dl_info library, simulator;
  if (!dladdr(reinterpret_cast<void*>(instruction), &library) ||
      !dladdr(previous_actions, &simulator) || library.dli_fbase == simulator.dli_fbase ||
      std::strstr(library.dli_fname, "/libc.so")) {
    return false;
  }
  Place found = place;
  found.file = site_in_code(&instruction, 1).file;
  if (find_line(found)) place = found;
  return found.line > 0;
}

std::string explain(const Machine& machine, int signal) {
  const auto address = reinterpret_cast<uintptr_t>(fault_address);
  if (overflowed_stack(signal))
    return "the kernel crashed: Segmentation fault, as its stack is full";
  switch (signal) {
    case SIGSEGV:
    case SIGBUS:
      return format("the kernel crashed: %s at address %#lx", strsignal(signal), address);
    case SIGFPE:
      return "the kernel crashed: it divides the lowest integer by -1 or by zero";
    case kInterruptSignal:
      return machine.scheduler.overdue_message();
    default:
      return format("the kernel crashed: %s", strsignal(signal));
  }
}

// Before each launch, since other libraries install handlers at any time.
void catch_crashes() {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  struct sigaction ours = {};
  ours.sa_sigaction = on_signal;
  // Interrupts keep coming while the line of the first is looked up, and must not cut that short.
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
  for (const int signal : kSignals) {
    struct sigaction previous;
    sigaction(signal, &ours, &previous);
    if (previous.sa_sigaction != on_signal) previous_actions[signal] = previous;
  }
}

}  // namespace

LauncherEscape::LauncherEscape() {
  catch_crashes();
  frame_count = backtrace(frames, 1);  // its first use may allocate, which a handler must not
  launcher_escape = this;
}

LauncherEscape::~LauncherEscape() { launcher_escape = nullptr; }

void prepare_thread_for_crashes() {
  // The first use of each may allocate, which a handler must not.
  frame_count = backtrace(frames, 1);
  pthread_attr_t attributes;
  pthread_getattr_np(pthread_self(), &attributes);
  void* lowest;
  size_t stack_bytes;
  pthread_attr_getstack(&attributes, &lowest, &stack_bytes);
  pthread_attr_destroy(&attributes);
  stack_limit = reinterpret_cast<uintptr_t>(lowest);

  sigset_t blocked;
  sigfillset(&blocked);
  for (const int signal : kSignals) sigdelset(&blocked, signal);
  sigdelset(&blocked, SIGTRAP);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);

  // The handler must run after a stack overflow too. The thread never ends, so this is never freed.
  constexpr size_t kBytes = 64 * 1024;
  stack_t stack = {};
  stack.ss_sp = new char[kBytes];
  stack.ss_size = kBytes;
  sigaltstack(&stack, nullptr);
}

std::string cause_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) == nullptr) return error.what();
  return "it ran out of memory or of addresses: see `ulimit -v`, vm.overcommit_memory and "
         "vm.max_map_count";
}

std::string own_fault_message(const std::string& cause) {
  return "the simulator itself failed (" + cause +
         "). This says nothing about the kernel, unless it overwrote one of its own Ascend C "
         "objects. If the host did not run out of memory, please report it as a bug of comm-ops";
}

void report_own_fault(Core& core, const std::string& cause) {
  Place place = core.place(core.latest_call());
  place.action = core.line > 0 ? "in or after " + place.action : "before any Ascend C call";
  core.machine->findings.add(
      {"simulator-fault", Severity::kFatal, own_fault_message(cause), {place}});
  core.machine->scheduler.mark_failed();
}

void report_crash(Core& core, int signal) {
  if (signal != kInterruptSignal && !overflowed_stack(signal) && struck_in_simulator()) {
    return report_own_fault(core, strsignal(signal));
  }
  Machine& machine = *core.machine;
  Place place = core.place(core.latest_call());
  bool located = false;
  for (int i = kFaultingFrame; i < frame_count && !located; ++i) {
    located = locate(reinterpret_cast<uintptr_t>(frames[i]) - (i > kFaultingFrame), place);
  }
  if (located) {
    place.action = "was here";
  } else {
    place.action = core.line > 0 ? "in or after " + place.action : "before any Ascend C call";
  }
  Finding finding = {signal == kInterruptSignal ? "hang" : "crash",
                     Severity::kFatal,
                     explain(machine, signal),
                     {place}};
  if (signal == SIGSEGV && core.null_context &&
      reinterpret_cast<uintptr_t>(fault_address) < kContextBytes) {
    finding.message += "; it seems to read the context of a group that is empty in this call";
    finding.places.push_back(core.place(*core.null_context));
  }
  machine.findings.add(std::move(finding));
  machine.scheduler.mark_failed();
}

}  // namespace comm_ops::sim
