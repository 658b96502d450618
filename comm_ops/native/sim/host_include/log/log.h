// Logging and checks for tiling code.
#pragma once

#include "comm_ops_host/log.h"
#include "graph/utils/type_utils.h"
#include "register/op_impl_registry.h"

// opdev/op_log.h gives op_api code macros of the same names with other parameters.
#ifndef OP_LOGE
#define OP_LOGD(subject, ...) COMM_OPS_LOG_FOR(kDebug, subject, __VA_ARGS__)
#define OP_LOGI(subject, ...) COMM_OPS_LOG_FOR(kInfo, subject, __VA_ARGS__)
#define OP_LOGW(subject, ...) COMM_OPS_LOG_FOR(kWarning, subject, __VA_ARGS__)
#define OP_LOGE(subject, ...) COMM_OPS_LOG_FOR(kError, subject, __VA_ARGS__)
#endif

#define OP_CHECK_IF(condition, log, leave) \
  do {                                     \
    if (condition) {                       \
      log;                                 \
      leave;                               \
    }                                      \
  } while (false)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer)                                           \
  OP_CHECK_IF((pointer) == nullptr, COMM_OPS_LOG_FOR(kError, context, "%s is null", #pointer), \
              return ge::GRAPH_FAILED)
