// An error becomes part of the message that aclGetRecentErrMsg returns. Lower levels print when
// ASCEND_GLOBAL_LOG_LEVEL asks for them.
#pragma once

namespace comm_ops::host {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

bool IsPrinted(LogLevel level);
void Log(LogLevel level, const char* file, int line, const char* format, ...);
// Logs an error, unless this line has just logged one: many macros say the same thing both ways.
void Report(const char* file, int line, const char* format, ...);

}  // namespace comm_ops::host

#define COMM_OPS_LOG(level, ...) \
  ::comm_ops::host::Log(::comm_ops::host::LogLevel::level, __FILE__, __LINE__, __VA_ARGS__)

// The subject, which is a node name, a context or a status, adds nothing to the message.
#define COMM_OPS_LOG_FOR(level, subject, ...) ((void)(subject), COMM_OPS_LOG(level, __VA_ARGS__))
