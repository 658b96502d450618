#include "sanitizer/repeated_values.h"

#include <cstring>
#include <utility>

namespace comm_ops::sim {

void RepeatedValues::judge(Finding error, const char* remark, const Core* core, const Range& range,
                           const uint8_t* incoming) {
  const auto* present = reinterpret_cast<const char*>(range.begin);
  const size_t bytes = range.end - range.begin;
  if (core != nullptr && core->coming_store) {
    undecided_.push_back({std::move(error), remark, core, range.begin, {present, bytes}});
    return;
  }
  report(std::move(error), remark, incoming && std::memcmp(incoming, present, bytes) == 0);
}

void RepeatedValues::store_made(const Core& core) {
  for (Undecided& store : std::exchange(undecided_, {})) {
    if (store.core != &core) {
      undecided_.push_back(std::move(store));
      continue;
    }
    const std::string_view now(reinterpret_cast<char*>(store.begin), store.old_bytes.size());
    report(std::move(store.error), store.remark, now == store.old_bytes);
  }
}

void RepeatedValues::finish() {
  for (Undecided& store : std::exchange(undecided_, {})) findings_.add(std::move(store.error));
}

void RepeatedValues::report(Finding error, const char* remark, bool is_same) {
  if (is_same) {
    error.severity = Severity::kWarning;
    error.message += remark;
  }
  findings_.add(std::move(error));
}

}  // namespace comm_ops::sim
