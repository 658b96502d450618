// Words for two accesses that nothing orders.
#pragma once

#include <string>

#include "core/regions.h"
#include "sanitizer/shadow.h"

namespace comm_ops::sim {

Place place_of(const Access& access);
// By an asynchronous Matmul call, whose store is made after its announcement.
bool is_late_product(const Access& access);
std::string subject_of(const Region* region);
// `memory` says which bytes of `region`, which is null in a core's own memory. `rank` is the one
// that reports, whose side comes first.
Finding describe_race(const Access& earlier, const Access& later, const std::string& memory,
                      const Region* region, int rank);

}  // namespace comm_ops::sim
