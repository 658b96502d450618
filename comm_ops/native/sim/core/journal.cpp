#include "core/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "core/settings.h"

namespace comm_ops::sim::journal {
namespace {

bool append_event(const char* event, const std::string& fields);

// A script that starts ranks often drops their statuses.
void note_exit(int status, void* process) {
  if (getpid() != reinterpret_cast<intptr_t>(process)) return;
  append_event("exit", format(R"("status": %d)", status & 0xff));
}

bool append_event(const char* event, const std::string& fields) {
  const char* folder = std::getenv("COMM_OPS_JOURNAL_DIR");
  if (folder == nullptr || *folder == 0 || current_settings().collect_findings) return false;
  const intptr_t process = getpid();
  const std::string path = format("%s/%ld", folder, process);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return false;
  const std::string line = format(R"({"schema": 1, "event": "%s", )", event) + fields + "}\n";
  const bool is_written = write(file, line.data(), line.size()) == ssize_t(line.size());
  close(file);
  static std::atomic<intptr_t> last_writer = 0;
  if (last_writer.exchange(process) != process) {
    on_exit(note_exit, reinterpret_cast<void*>(process));
  }
  return is_written;
}

std::string findings_field(const std::vector<Finding>& findings) {
  std::string json;
  for (const Finding& finding : findings) json += (json.empty() ? "" : ", ") + finding.json();
  return R"("findings": [)" + json + "]";
}

}  // namespace

bool note_launch() {
  return append_event("launch",
                      format(R"("sanitized": %s)", current_settings().sanitize ? "true" : "false"));
}

bool note_findings(const std::vector<Finding>& findings, bool ends_launch) {
  return append_event(ends_launch ? "launch-ended" : "host", findings_field(findings));
}

bool note_message(Severity severity, const std::string& text) {
  return append_event("message", findings_field({{"", severity, text, {}}}));
}

}  // namespace comm_ops::sim::journal
