// Programs often ignore what ACL returns, so an error is printed and also sets the exit status.
#pragma once

#include <string>

#include "core/findings.h"

namespace comm_ops::direct {

// For what the host did wrong. It goes where the findings of kernels go.
void report_on_host(sim::Finding finding);
// `message` is empty if it has been printed already.
void note_failure(const std::string& message);

}  // namespace comm_ops::direct
