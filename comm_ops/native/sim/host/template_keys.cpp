#include <algorithm>

#include "ascendc/host_api/tiling/template_argument.h"
#include "comm_ops_host/log.h"

namespace comm_ops::host {
namespace {

// A list, or a count of ranges, their bounds, and then single values.
std::vector<uint64_t> Expand(const std::vector<uint64_t>& declared) {
  auto next = declared.begin() + 1;
  std::vector<uint64_t> values;
  if (declared.front() != ASCENDC_TPL_UI_LIST) {
    for (uint64_t ranges = *next++; ranges > 0; --ranges, next += 2) {
      for (uint64_t value = next[0]; value <= next[1]; ++value) values.push_back(value);
    }
  }
  values.insert(values.end(), next, declared.end());
  return values;
}

}  // namespace

uint64_t PackTilingKey(const std::vector<TemplateParameter>& parameters,
                       std::initializer_list<uint64_t> values) {
  uint64_t key = 0;
  uint32_t shift = 0;
  for (size_t i = 0; i < std::min(parameters.size(), values.size()); ++i) {
    uint64_t field = values.begin()[i];
    if (!parameters[i].integer_values.empty()) {
      const std::vector<uint64_t> declared = Expand(parameters[i].integer_values);
      const auto found = std::find(declared.begin(), declared.end(), field);
      if (found == declared.end()) {
        COMM_OPS_LOG(kError, "template argument %zu cannot be %lu: ASCENDC_TPL_UINT_DECL lacks it",
                     i, field);
        return ~uint64_t{0};
      }
      field = found - declared.begin();
    }
    key |= field << shift;
    shift += parameters[i].bits;
  }
  return key;
}

}  // namespace comm_ops::host
