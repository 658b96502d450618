// The C++ side of control.h.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/findings.h"

namespace comm_ops::sim {

struct Settings {
  uint64_t seed = 0;
  bool sanitize = true;
  bool collect_findings = false;
  std::optional<double> timeout_seconds;
};

Settings current_settings();
void keep_findings(const std::vector<Finding>& findings);

}  // namespace comm_ops::sim
