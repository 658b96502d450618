#include "core/debugger_gate.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace comm_ops::sim {
namespace {

bool gate_has(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void leave_at_gate(const std::string& path, const std::string& text) {
  if (FILE* file = std::fopen(path.c_str(), "w")) {
    std::fputs(text.c_str(), file);
    std::fclose(file);
  }
}

int rank_from_launcher(int otherwise) {
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    if (const char* value = std::getenv(name); value && *value) return std::atoi(value);
  }
  return otherwise;
}

}  // namespace

void wait_for_debugger(int rank) {
  const char* gate = std::getenv("COMM_OPS_DEBUGGER");
  const char* colon = gate ? std::strchr(gate, ':') : nullptr;
  if (colon == nullptr) return;
  const std::string folder = std::string(colon + 1) + "/", pid = std::to_string(getpid());
  if (gate_has(folder + "pid") || gate_has(folder + "python-" + pid)) return;
  rank = rank_from_launcher(rank);
  leave_at_gate(folder + "rank-" + std::to_string(rank), "");
  if (rank != std::atoi(gate)) return;

  // Under Yama only an ancestor may attach, unless the process allows it; gdb is none.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  // A link appears whole, and only for the first process that claims this rank.
  const std::string claim = folder + "claim-" + pid;
  leave_at_gate(claim, pid);
  if (link(claim.c_str(), (folder + "pid").c_str()) != 0) return;
  while (gate_has(folder) && !gate_has(folder + "open")) usleep(20'000);
}

}  // namespace comm_ops::sim
