// Asks whether a level of logging is on.
#pragma once

#include <cstdint>

#include "comm_ops_host/log.h"

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3

// The module that operators log as.
enum { OP = 63 };

inline int32_t CheckLogLevel(int32_t /*module*/, int32_t level) {
  return comm_ops::host::IsPrinted(static_cast<comm_ops::host::LogLevel>(level));
}
inline int32_t AlogCheckDebugLevel(uint32_t module, int32_t level) {
  return CheckLogLevel(static_cast<int32_t>(module), level);
}
