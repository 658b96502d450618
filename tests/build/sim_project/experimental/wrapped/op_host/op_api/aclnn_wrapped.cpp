#include "aclnn_wrapped.h"

#include "aclnnInner_wrapped.h"
#include "aclnn_kernels/common/op_error_check.h"
#include "opdev/platform.h"

aclnnStatus aclnnWrappedGetWorkspaceSize(int64_t halfMode, const aclTensor* x, const aclTensor* y,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  OP_CHECK_NULL(x, return ACLNN_ERR_PARAM_NULLPTR);
  OP_CHECK_WRONG_DIMENSION(x, 1, return ACLNN_ERR_PARAM_INVALID);
  OP_CHECK_SHAPE_NOT_EQUAL(y, x, return ACLNN_ERR_PARAM_INVALID);
  CHECK_RET(op::GetCurrentPlatformInfo().GetSocVersion() == op::SocVersion::ASCEND910B,
            ACLNN_ERR_INNER);
  return aclnnInnerWrappedGetWorkspaceSize(x, 2 * halfMode, y, workspaceSize, executor);
}

aclnnStatus aclnnWrapped(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream) {
  return aclnnInnerWrapped(workspace, workspaceSize, executor, stream);
}
