// What the generated aclnn entry of an operator calls. It is kept light, to compile quickly.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "aclnn/acl_meta.h"
#include "comm_ops_host/registry.h"

namespace comm_ops::host {

struct KernelBinary {
  size_t combination;     // a position in the OpDef's lists of data types
  uint64_t tiling_key;    // 0 for a kernel that names no keys
  const char* task_type;  // such as KERNEL_TYPE_AIV_ONLY
  // Takes the inputs, outputs, workspace and tiling data.
  void (*entry)(uint8_t** arguments);
};

struct AgreedInput {
  const char* name;    // the OpDef's
  uint32_t free_axes;  // as Signature::tensor takes them
};

struct Package {
  const char* op_type;
  const char* kernel_name;
  const char* soc;
  bool auto_sync;
  // Empty if comm-ops compiles each one on first use.
  std::initializer_list<KernelBinary> kernels;
  // What the declaration says must be the same on all ranks.
  std::initializer_list<AgreedInput> agreed_inputs;
  std::initializer_list<const char*> agreed_attributes;
  // The outputs that the declaration says the caller fills first, such as sums that start at 0.
  std::initializer_list<const char*> filled_outputs = {};
  // In CANN an l0op call launches it. Its tiling's indices then skip the tensors that are absent,
  // which they do not under the generated entry.
  bool stands_for_l0op = false;
};

bool RegisterPackage(Registry* registry, const Package* package);

// `tensors` holds the inputs and then the outputs: an aclTensorList for one that is DYNAMIC, else
// an aclTensor, or the handle of its form. `attributes` holds, by the attribute's kind, the address
// of a bool, int64_t or double, or the string or acl array itself.
aclnnStatus GetWorkspaceSize(Registry* registry, std::initializer_list<const void*> tensors,
                             std::initializer_list<const void*> attributes,
                             uint64_t* workspace_bytes, aclOpExecutor** executor,
                             bool arrays_are_tensors = false);

aclnnStatus Run(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                aclrtStream stream);
// For an operator that computes the shape of an output: the caller reads it once this returns.
aclnnStatus RunAndWait(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                       aclrtStream stream);

}  // namespace comm_ops::host
