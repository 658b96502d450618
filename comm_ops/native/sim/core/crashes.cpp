#include "core/crashes.h"

#include <dlfcn.h>
#include <link.h>
#include <ucontext.h>

#include <cstdio>
#include <cstring>
#include <mutex>

#include "core/machine.h"

namespace comm_ops::sim {
namespace {

constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, kInterruptSignal};

struct sigaction previous_actions[NSIG];
thread_local void* fault_address;
thread_local void* fault_instruction;

void* instruction_of([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  return reinterpret_cast<void*>(context.uc_mcontext.gregs[REG_RIP]);
#elif defined(__aarch64__)
  return reinterpret_cast<void*>(context.uc_mcontext.pc);
#else
  return nullptr;
#endif
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (running_core != nullptr) {
    fault_address = info->si_addr;
    fault_instruction = instruction_of(*static_cast<ucontext_t*>(context));
    siglongjmp(running_core->escape, signal);
  }
  // An interrupt that arrives just after its core has finished.
  if (signal == kInterruptSignal && info->si_code == SI_TKILL) return;
  sigaction(signal, &previous_actions[signal], nullptr);
  // Should that handler pass the signal back here, the default ends the circle.
  previous_actions[signal].sa_handler = SIG_DFL;
  const bool will_recur = info->si_code > 0 && signal != kInterruptSignal;
  if (!will_recur) raise(signal);
}

// Asks binutils for the operator's line, if the instruction is the kernel's and it has line tables.
bool locate(void* instruction, void* kernel, Place& place) {
  Dl_info faulting, entry;
  link_map* module;
  if (!dladdr1(instruction, &faulting, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) ||
      !dladdr(kernel, &entry) || faulting.dli_fbase != entry.dli_fbase ||
      std::strchr(faulting.dli_fname, '\'')) {
    return false;
  }
  const uintptr_t offset = reinterpret_cast<uintptr_t>(instruction) - module->l_addr;
  FILE* lines = popen(
      format("addr2line -i -e '%s' %#lx 2>/dev/null", faulting.dli_fname, offset).c_str(), "r");
  if (lines == nullptr) return false;
  bool found = false;
  for (char text[4096]; !found && std::fgets(text, sizeof text, lines);) {
    const char* colon = std::strrchr(text, ':');
    found = colon && std::atoi(colon + 1) > 0 && !std::strstr(text, "/kernel_include/");
    if (found) {
      place.file.assign(text, colon - text);
      place.line = std::atoi(colon + 1);
    }
  }
  pclose(lines);
  return found;
}

std::string explain(const Machine& machine, int signal) {
  const auto address = reinterpret_cast<uintptr_t>(fault_address);
  switch (signal) {
    case SIGSEGV:
    case SIGBUS:
      return format("the kernel crashed: %s at address %#lx", strsignal(signal), address);
    case SIGFPE:
      return "the kernel crashed: integer division by zero";
    case kInterruptSignal:
      return machine.scheduler.overdue_message();
    default:
      return format("the kernel crashed: %s", strsignal(signal));
  }
}

}  // namespace

void catch_crashes() {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  struct sigaction ours = {};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : kSignals) {
    struct sigaction previous;
    sigaction(signal, &ours, &previous);
    if (previous.sa_sigaction != on_signal) previous_actions[signal] = previous;
  }
}

void prepare_thread_for_crashes() {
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

void report_crash(Core& core, int signal) {
  Machine& machine = *core.machine;
  Place place = core.place(core.latest_call());
  if (locate(fault_instruction, reinterpret_cast<void*>(machine.launch.entry), place)) {
    place.action = "was here";
  } else {
    place.action = core.line > 0 ? "in or after " + place.action : "before any Ascend C call";
  }
  machine.findings.add({signal == kInterruptSignal ? "hang" : "crash",
                        Severity::kFatal,
                        explain(machine, signal),
                        {place}});
  machine.scheduler.mark_failed();
}

}  // namespace comm_ops::sim
