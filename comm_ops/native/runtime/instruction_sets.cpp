#include <atomic>
#include <cstdlib>

#include "comm_ops/pass_settings.h"
#include "comm_ops/processor.h"
#include "text.h"

namespace comm_ops {
namespace {

constexpr const char* kVariable = "COMM_OPS_INSTRUCTION_SET";

std::atomic<const char*> in_use{nullptr};

// The widest for an empty name. `origin` says who gave it.
const char* instruction_set_named(const char* name, const char* origin) {
  const char* fault = "there is no such instruction set";
  for (const char* known : kInstructionSets) {
    if (*name != '\0' && strcmp(name, known) != 0) continue;
    if (processor_runs(known)) return known;
    fault = "this processor does not have it";
  }
  fail(ACLNN_ERR_PARAM_INVALID, "%s is \"%s\", but %s. Give one of: %s", origin, name, fault,
       commOpsInstructionSets());
}

}  // namespace
}  // namespace comm_ops

using namespace comm_ops;

const char* commOpsInstructionSets() {
  static const std::string names = [] {
    std::string text;
    for (const char* name : kInstructionSets) {
      if (processor_runs(name)) (text += text.empty() ? "" : ", ") += name;
    }
    return text;
  }();
  return names.c_str();
}

const char* commOpsInstructionSet() {
  if (const char* const name = in_use.load(std::memory_order_relaxed)) return name;
  guarded([] {
    const char* const wanted = std::getenv(kVariable);
    in_use = instruction_set_named(wanted ? wanted : "", kVariable);
  });
  return in_use;
}

aclError commOpsSetInstructionSet(const char* name) {
  return guarded([&] { in_use = name ? instruction_set_named(name, "the name") : nullptr; });
}
