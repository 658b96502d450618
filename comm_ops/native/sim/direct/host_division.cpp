#include "direct/host_division.h"

#include <dlfcn.h>
#include <signal.h>

#include <cstdio>
#include <mutex>
#include <set>

#include "core/code_lines.h"
#include "core/journal.h"
#include "core/zero_division.h"

namespace comm_ops::direct {
namespace {

struct Divisions {
  std::mutex mutex;
  std::set<const void*> libraries;
  std::set<uintptr_t> reported;
  struct sigaction earlier_handler;
};

Divisions& divisions() {
  static auto& all = *new Divisions;
  return all;
}

const void* library_holding(const void* address) {
  Dl_info library = {};
  dladdr(address, &library);
  return library.dli_fbase;
}

// It goes on only after a fault in the program's own code, so it may lock and allocate.
void on_arithmetic_fault(int signal, siginfo_t* info, void* context) {
  Divisions& all = divisions();
  std::lock_guard lock(all.mutex);
  if (info->si_code != FPE_INTDIV || all.libraries.count(library_holding(info->si_addr)) == 0 ||
      !sim::skip_division_by_zero(context)) {
    sigaction(signal, &all.earlier_handler, nullptr);
    if (info->si_code <= 0) raise(signal);  // a fault comes again by itself
    return;
  }
  const auto instruction = reinterpret_cast<uintptr_t>(info->si_addr);
  if (!all.reported.insert(instruction).second) return;
  sim::Place place = {0, "", "", "", sim::site_in_code(&instruction, 1).file, 0};
  const bool has_line = sim::find_line(place);
  const std::string line = has_line ? ":" + std::to_string(place.line) : "; -g shows the line";
  const std::string text = sim::format("warning [division-by-zero] in host code: %s\n  %s%s",
                                       sim::kDivisionByZero, place.file.c_str(), line.c_str());
  if (!sim::journal::note_message(sim::Severity::kWarning, text)) {
    std::fprintf(stderr, "comm-ops: %s\n", text.c_str());
  }
}

}  // namespace

void go_on_after_divisions_in(const void* address) {
  Divisions& all = divisions();
  std::lock_guard lock(all.mutex);
  if (all.libraries.empty()) {
    struct sigaction ours = {};
    ours.sa_sigaction = on_arithmetic_fault;
    ours.sa_flags = SA_SIGINFO;
    sigaction(SIGFPE, &ours, &all.earlier_handler);
  }
  all.libraries.insert(library_holding(address));
}

}  // namespace comm_ops::direct
