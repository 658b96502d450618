// The two stages of an aclnn operator, and other work on streams.
#pragma once

#include <functional>
#include <vector>

#include "comm_ops/tensor.h"

namespace comm_ops {

// Runs on the stream and fails by throwing. It must own copies of what it needs: the caller may
// destroy its aclTensors after stage one. A repeatable executor runs it many times.
using Kernel = std::function<void(void* workspace)>;

// The end of stage one. `op_type` is "AllGatherAdd" for aclnnAllGatherAdd.
COMM_OPS_API aclOpExecutor* make_executor(const char* op_type, uint64_t workspace_bytes,
                                          Kernel kernel);

// For the profiler's op_summary; worth calling only if profiling(). Null tensors are left out.
COMM_OPS_API void describe_executor(aclOpExecutor* executor,
                                    const std::vector<const Tensor*>& inputs,
                                    const std::vector<const Tensor*>& outputs,
                                    uint32_t block_count = 1);

// All of stage two. On a synchronous stream the kernel's error is returned here. On an
// asynchronous one the next synchronisation returns it, and work queued until then is dropped.
COMM_OPS_API aclnnStatus launch(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                                aclrtStream stream);

// Puts any other work on a stream, with the same error rules. Throws.
COMM_OPS_API void enqueue(aclrtStream stream, std::function<void()> work);

}  // namespace comm_ops
