// What stage one decides and stage two carries out.
#pragma once

#include "core/launch.h"
#include "host/arguments.h"
#include "host/groups.h"

namespace comm_ops::host {

// The workspace holds the system's 16 MiB, the kernel's own part, and then contiguous copies of
// the inputs that are views.
struct PlannedLaunch {
  Prototype prototype;
  Arguments arguments;
  Groups groups;
  sim::Launch launch;  // all but its buffers; no entry if there is nothing to compute
  std::vector<uint8_t> tiling_data;
  uint64_t kernel_workspace_bytes = 0;
  std::optional<bool> need_atomic;                         // if tiling called SetNeedAtomic
  std::initializer_list<const char*> filled_outputs = {};  // as in Package

  uint64_t WorkspaceBytes() const;
  void Run(void* workspace);
};

}  // namespace comm_ops::host
