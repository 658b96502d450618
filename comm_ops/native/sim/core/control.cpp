#include "core/control.h"

#include <cstdlib>
#include <cstring>
#include <mutex>

#include "core/settings.h"

namespace comm_ops::sim {
namespace {

Settings settings_from_environment() {
  Settings settings;
  if (const char* seed = std::getenv("COMM_OPS_SCHEDULE_SEED")) {
    settings.seed = std::strtoull(seed, nullptr, 10);
  }
  const char* sanitize = std::getenv("COMM_OPS_SANITIZE");
  settings.sanitize = sanitize == nullptr || std::strcmp(sanitize, "0") != 0;
  return settings;
}

std::mutex mutex;
Settings settings = settings_from_environment();
std::string kept_json;

}  // namespace

Settings current_settings() {
  std::lock_guard lock(mutex);
  return settings;
}

void keep_findings(const std::vector<Finding>& findings) {
  std::lock_guard lock(mutex);
  for (const Finding& finding : findings) {
    kept_json += (kept_json.empty() ? "" : ", ") + finding.json();
  }
}

}  // namespace comm_ops::sim

using namespace comm_ops::sim;

void comm_ops_sim_set_seed(uint64_t seed) {
  std::lock_guard lock(mutex);
  settings.seed = seed;
}

void comm_ops_sim_set_sanitize(int enabled) {
  std::lock_guard lock(mutex);
  settings.sanitize = enabled != 0;
}

void comm_ops_sim_set_timeout(double seconds) {
  std::lock_guard lock(mutex);
  settings.timeout_seconds = seconds;
}

void comm_ops_sim_collect_findings(int enabled) {
  std::lock_guard lock(mutex);
  settings.collect_findings = enabled != 0;
}

const char* comm_ops_sim_take_findings() {
  thread_local std::string json;
  std::lock_guard lock(mutex);
  json = R"({"schema": 1, "findings": [)" + kept_json + "]}";
  kept_json.clear();
  return json.c_str();
}
