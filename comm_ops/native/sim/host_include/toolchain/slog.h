// CANN's logging by module and level.
#pragma once

#include <cstdint>

#include "comm_ops_host/log.h"

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3

// The module that operators log as.
enum { OP = 63 };
enum { DLOG_TYPE_DEBUG, DLOG_TYPE_RUN };

inline int32_t CheckLogLevel(int32_t /*module*/, int32_t level) {
  return comm_ops::host::IsPrinted(static_cast<comm_ops::host::LogLevel>(level));
}
inline int32_t AlogCheckDebugLevel(uint32_t module, int32_t level) {
  return CheckLogLevel(static_cast<int32_t>(module), level);
}

// Callers put their own file and line into the text.
#define DlogRecord(module, level, ...) \
  ((void)(module),                     \
   ::comm_ops::host::Log(static_cast<::comm_ops::host::LogLevel>(level), nullptr, 0, __VA_ARGS__))
#define AlogRecord(module, type, level, ...) DlogRecord(module, level, __VA_ARGS__)

#define dlog_debug(module, ...) COMM_OPS_LOG_FOR(kDebug, module, __VA_ARGS__)
#define dlog_info(module, ...) COMM_OPS_LOG_FOR(kInfo, module, __VA_ARGS__)
#define dlog_warn(module, ...) COMM_OPS_LOG_FOR(kWarning, module, __VA_ARGS__)
#define dlog_error(module, ...) COMM_OPS_LOG_FOR(kError, module, __VA_ARGS__)
