// Source lines for places in a kernel's machine code. Finding one takes a process, so a site keeps
// only the addresses until a finding needs its line.
#pragma once

#include <cstdint>

#include "core/findings.h"

namespace comm_ops::sim {

// `instructions` are an instruction and then its callers. Those outside the library of the first
// are left out. The result's text names the library and offsets, so other ranks can read it too.
Site site_in_code(const uintptr_t* instructions, int count);

// If the place is such a site, gives it the innermost line that is the operator's own. False if
// there is none, or no addr2line; the place then names the library and the offset.
bool find_line(Place& place);

}  // namespace comm_ops::sim
