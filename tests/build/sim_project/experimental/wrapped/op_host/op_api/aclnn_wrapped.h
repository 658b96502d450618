#pragma once

#include "aclnn/aclnn_base.h"
#include "aclnnop/aclnn_util.h"

extern "C" {
ACLNN_API aclnnStatus aclnnWrappedGetWorkspaceSize(int64_t halfMode, const aclTensor* x,
                                                   const aclTensor* y, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnWrapped(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);
}
