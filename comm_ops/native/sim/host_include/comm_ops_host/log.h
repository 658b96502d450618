// An error becomes part of the message that aclGetRecentErrMsg returns. Lower levels print when
// ASCEND_GLOBAL_LOG_LEVEL asks for them.
#pragma once

namespace comm_ops::host {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

bool IsPrinted(LogLevel level);
inline bool IsWanted(LogLevel level) { return level == LogLevel::kError || IsPrinted(level); }
// `file` may be null.
void Log(LogLevel level, const char* file, int line, const char* format, ...);
// Logs an error, unless this line has just logged one: many macros say the same thing both ways.
void Report(const char* file, int line, const char* format, ...);

// Called with a macro's arguments, of which there may be none: CANN accepts OP_LOGI("text").
struct LogLine {
  LogLevel level;
  const char* file;
  int line;
  void operator()(const char* format = "", ...) const;
};

}  // namespace comm_ops::host

// As in CANN, the values of a message that nobody wants are not evaluated.
#define COMM_OPS_LOG_AT(level, ...)                                        \
  (::comm_ops::host::IsWanted(level)                                       \
       ? ::comm_ops::host::LogLine{level, __FILE__, __LINE__}(__VA_ARGS__) \
       : void())
#define COMM_OPS_LOG(level, ...) COMM_OPS_LOG_AT(::comm_ops::host::LogLevel::level, __VA_ARGS__)

// The subject, which is a node name, a context or a status, adds nothing to the message.
#define COMM_OPS_LOG_FOR(level, subject, ...) \
  (false ? (void)(subject) : COMM_OPS_LOG(level, __VA_ARGS__))

#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
