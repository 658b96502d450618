// Logging and checks for op_api code.
#pragma once

#include "aclnn/opdev/op_errno.h"
#include "comm_ops_host/log.h"

#ifndef OP_LOGE
#define OP_LOGD(...) COMM_OPS_LOG(kDebug, __VA_ARGS__)
#define OP_LOGI(...) COMM_OPS_LOG(kInfo, __VA_ARGS__)
#define OP_LOGW(...) COMM_OPS_LOG(kWarning, __VA_ARGS__)
#define OP_LOGE(status, ...) COMM_OPS_LOG_FOR(kError, status, __VA_ARGS__)
#endif
#ifndef OP_LOGE_WITHOUT_REPORT
#define OP_LOGE_WITHOUT_REPORT(status, ...) COMM_OPS_LOG_FOR(kError, status, __VA_ARGS__)
#endif
#define OP_EVENT(...) COMM_OPS_LOG(kInfo, __VA_ARGS__)

#define OP_CHECK(holds, log, leave) \
  do {                              \
    if (!(holds)) {                 \
      log;                          \
      leave;                        \
    }                               \
  } while (false)

#define CHECK_COND(holds, status, ...) \
  OP_CHECK(holds, COMM_OPS_LOG(kError, __VA_ARGS__), return status)
#define CHECK_RET(holds, status) CHECK_COND(holds, status, "%s does not hold", #holds)
#define OP_CHECK_NO_RETURN(holds, log) OP_CHECK(holds, log, )
#define OP_CHECK_NOTNULL(pointer) \
  CHECK_COND((pointer) != nullptr, ACLNN_ERR_PARAM_NULLPTR, "%s is null", #pointer)
#define CHECK_RET_CODE(call, ...)                                               \
  do {                                                                          \
    const aclnnStatus comm_ops_status = (call);                                 \
    CHECK_COND(comm_ops_status == ACLNN_SUCCESS, comm_ops_status, __VA_ARGS__); \
  } while (false)
