// Logging and checks for tiling code.
#pragma once

#include <sys/syscall.h>

#include "base/err_msg.h"
#include "comm_ops_host/log.h"
#include "graph/utils/type_utils.h"
#include "op_common/log/invalid_arguments.h"
#include "op_common/op_host/util/opbase_export.h"
#include "register/op_impl_registry.h"
#include "toolchain/slog.h"

constexpr int32_t OP_MODULE_ID = OP;
#ifndef OP_SUBMOD_NAME
#define OP_SUBMOD_NAME "OPS_BASE"
#endif

namespace Ops::Base {

inline uint64_t GetTid() { return syscall(SYS_gettid); }

inline const char* GetSafeStr(const char* text) { return text == nullptr ? "nil" : text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }

// The name of a message's subject.
inline const std::string& GetOpInfo(const std::string& name) { return name; }
inline const char* GetOpInfo(const char* name) { return GetSafeStr(name); }
template <typename Context>
auto GetOpInfo(const Context* context) -> decltype(std::string(context->GetNodeName())) {
  return context == nullptr ? "nil" : context->GetNodeName();
}

std::string ToString(const gert::Shape& shape);
std::string ToString(const std::vector<const gert::Shape*>& shapes);
inline std::string ToString(ge::DataType type) {
  return ge::TypeUtils::DataTypeToSerialString(type);
}
inline std::string ToString(ge::Format format) {
  return ge::TypeUtils::FormatToSerialString(format);
}

}  // namespace Ops::Base

#define D_OP_LOGD(subject, ...) COMM_OPS_LOG_FOR(kDebug, subject, __VA_ARGS__)
#define D_OP_LOGI(subject, ...) COMM_OPS_LOG_FOR(kInfo, subject, __VA_ARGS__)
#define D_OP_LOGW(subject, ...) COMM_OPS_LOG_FOR(kWarning, subject, __VA_ARGS__)
#define D_OP_LOGE(subject, ...) COMM_OPS_LOG_FOR(kError, subject, __VA_ARGS__)
#define OP_LOGE_LIBOPAPI_REPORT D_OP_LOGE
#define OpLogSub(module, level, subject, ...) \
  (false ? (void)(subject)                    \
         : COMM_OPS_LOG_AT(static_cast<::comm_ops::host::LogLevel>(level), __VA_ARGS__))
#define OpLogErrSub OpLogSub
#define OP_LOG_FULL(level, subject, ...) OpLogSub(OP, level, subject, __VA_ARGS__)

// opdev/op_log.h gives op_api code macros of the same names with other parameters.
#ifndef OP_LOGE
#define OP_LOGD(subject, ...) COMM_OPS_LOG_FOR(kDebug, subject, __VA_ARGS__)
#define OP_LOGI(subject, ...) COMM_OPS_LOG_FOR(kInfo, subject, __VA_ARGS__)
#define OP_LOGW(subject, ...) COMM_OPS_LOG_FOR(kWarning, subject, __VA_ARGS__)
#define OP_LOGE(subject, ...) COMM_OPS_LOG_FOR(kError, subject, __VA_ARGS__)
#endif
// On a card this goes only to the log files. Here the message is the only place to read it.
#ifndef OP_LOGE_WITHOUT_REPORT
#define OP_LOGE_WITHOUT_REPORT(subject, ...) COMM_OPS_LOG_FOR(kError, subject, __VA_ARGS__)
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
