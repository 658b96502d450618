// One fault often leads to others, on its own rank or on another. This tells which those are, so
// that the user is shown the fault and not its consequences.
#pragma once

#include "core/findings.h"

namespace comm_ops::sim {

class Job;

// Collective. Sets the `cause` of each of this rank's findings that another one explains.
void find_causes(std::vector<Finding>& findings, Job& job);

}  // namespace comm_ops::sim
