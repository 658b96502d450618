#include "settings.h"

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "comm_ops/extensions.h"
#include "heap.h"
#include "text.h"

namespace comm_ops {
namespace {

constexpr double kDefaultTimeoutSeconds = 60;
constexpr double kDefaultConnectSeconds = 120;
constexpr double kDefaultWindowMebibytes = 200;
constexpr double kUnset = -1;

const char* variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

double number_variable(const char* name, double fallback, double least, double most) {
  const char* const text = variable(name);
  if (*text == '\0') return fallback;
  char* end;
  const double value = std::strtod(text, &end);
  if (*end != '\0' || !(value >= least && value <= most)) {
    fail(ACLNN_ERR_PARAM_INVALID, "%s is \"%s\", but must be a number from %.0f to %.0f", name,
         text, least, most);
  }
  return value;
}

std::atomic<bool> simulation{std::strcmp(variable("COMM_OPS_DEVICE"), "sim") == 0};
std::atomic<double> chosen_timeout{kUnset};
std::atomic<CommOpsGemm> registered_gemm{nullptr};
std::atomic<uint64_t> progress{0};

std::mutex soc_mutex;
char chosen_soc[64];
uint32_t chosen_cores = 0;

}  // namespace

bool simulating() { return simulation.load(std::memory_order_relaxed); }

bool debugging() {
  static const bool set = std::getenv("COMM_OPS_DEBUGGER") != nullptr;
  return set;
}

uint64_t configured_window_bytes() {
  return static_cast<uint64_t>(
             number_variable("HCCL_BUFFSIZE", kDefaultWindowMebibytes, 1, 65536)) *
         kMebibyte;
}

double connect_timeout_seconds() {
  if (debugging()) return HUGE_VAL;
  return number_variable("HCCL_CONNECT_TIMEOUT", kDefaultConnectSeconds, 1, 7200);
}

Timeout timeout_in_force(const std::optional<Timeout>& of_communicator) {
  if (debugging()) return {0, "COMM_OPS_DEBUGGER"};
  if (const double chosen = chosen_timeout.load(std::memory_order_relaxed); chosen != kUnset)
    return {chosen, "what commOpsSetTimeout set"};
  const double set = number_variable("HCCL_EXEC_TIMEOUT", kUnset, 0, INT32_MAX);
  if (set != kUnset) return {set, "HCCL_EXEC_TIMEOUT"};
  if (!of_communicator) return {kDefaultTimeoutSeconds, "the default of HCCL_EXEC_TIMEOUT"};
  return {of_communicator->seconds,
          of_communicator->setting + ", which HCCL_EXEC_TIMEOUT would override"};
}

double timeout_seconds() { return timeout_in_force(std::nullopt).seconds; }

double checked_timeout(double seconds) {
  if (!(seconds >= 0))
    fail(ACL_ERROR_INVALID_PARAM, "the timeout is %g s, but must be 0 or more", seconds);
  return std::isinf(seconds) ? 0 : seconds;
}

std::string soc_name() {
  const std::lock_guard lock(soc_mutex);
  return *chosen_soc ? chosen_soc : variable("COMM_OPS_SOC");
}

uint32_t vector_core_count() {
  const std::lock_guard lock(soc_mutex);
  return *chosen_soc ? chosen_cores
                     : static_cast<uint32_t>(number_variable("COMM_OPS_CORES", 0, 0, 1024));
}

void count_progress() { progress.fetch_add(1, std::memory_order_relaxed); }

void note_progress() {
  count_progress();
  if (Heap* const heap = Heap::existing()) heap->beat();
}

}  // namespace comm_ops

using namespace comm_ops;

void commOpsSetSimulation(int32_t enabled) { simulation = enabled != 0; }

aclError commOpsSetSoc(const char* name, uint32_t vectorCores) {
  return entry_point(__func__, [&] {
    require(name, "name");
    if (std::strlen(name) >= sizeof chosen_soc)
      fail(ACL_ERROR_INVALID_PARAM, "the name is too long");
    const std::lock_guard lock(soc_mutex);
    std::strcpy(chosen_soc, name);
    chosen_cores = vectorCores;
  });
}

aclError commOpsSetTimeout(double seconds) {
  return entry_point(__func__, [&] { chosen_timeout = checked_timeout(seconds); });
}

void commOpsSetGemm(CommOpsGemm gemm) { registered_gemm = gemm; }
CommOpsGemm commOpsGetGemm() { return registered_gemm; }

uint64_t commOpsProgress() { return progress.load(std::memory_order_relaxed); }
void commOpsNoteProgress() { note_progress(); }
