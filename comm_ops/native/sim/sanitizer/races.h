// Words for two accesses that nothing orders.
#pragma once

#include <string>

#include "core/findings.h"
#include "sanitizer/shadow.h"

namespace comm_ops::sim {

Place place_of(const Access& access);
// `memory` says which bytes. `rank` is the one that reports, whose side comes first.
Finding describe_race(const Access& earlier, const Access& later, const std::string& memory,
                      int rank);

}  // namespace comm_ops::sim
