#include "direct/failures.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "core/code_lines.h"
#include "core/journal.h"
#include "core/settings.h"
#include "direct/include/comm_ops_direct/launch.h"

namespace comm_ops::direct {
namespace {

// That of `comm-ops run` when a kernel stops or the sanitizer finds an error.
constexpr int kFailedStatus = 3;

void replace_success(int status, void* failed_process) {
  if (status != 0 || getpid() != reinterpret_cast<intptr_t>(failed_process)) return;
  std::fflush(stdout);
  std::fprintf(stderr,
               "comm-ops: the exit status is %d, because of the errors above. To accept a finding, "
               "use `comm-ops run --accept-findings -- PROGRAM`\n",
               kFailedStatus);
  // glibc goes on with the remaining handlers, so the program's files are still closed.
  std::exit(kFailedStatus);
}

}  // namespace

void note_failure(const std::string& message) {
  // Whoever collects the findings gives the verdict.
  if (sim::current_settings().collect_findings) return;
  const std::string told = message.empty() ? "a call of the host failed" : message;
  if (sim::journal::note_message(sim::Severity::kFatal, told)) return;
  if (!message.empty()) std::fprintf(stderr, "comm-ops: %s\n", message.c_str());
  static std::once_flag once;
  std::call_once(once,
                 [] { on_exit(replace_success, reinterpret_cast<void*>(intptr_t{getpid()})); });
}

void report_on_host(sim::Finding finding) {
  finding.count = 1;
  for (sim::Place& place : finding.places) sim::find_line(place);
  if (sim::current_settings().collect_findings) return sim::keep_findings({finding});
  if (sim::journal::note_findings({finding}, false)) return;
  std::fprintf(stderr, "comm-ops: %s\n", finding.text().c_str());
  if (finding.severity != sim::Severity::kWarning) note_failure("");
}

void refuse_call_from_host(const char* function) {
  const std::string message = sim::format(
      "host code calls %s, which is __aicore__ and so runs only in a kernel; mark it __host__ too",
      function);
  if (!sim::journal::note_message(sim::Severity::kFatal, message)) {
    std::fprintf(stderr, "comm-ops: %s\n", message.c_str());
  }
  std::exit(kFailedStatus);
}

}  // namespace comm_ops::direct
