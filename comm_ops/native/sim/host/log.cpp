#include "comm_ops_host/log.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "comm_ops/error.h"

namespace comm_ops::host {
namespace {

using SourceLine = std::pair<const char*, int>;
thread_local SourceLine last_logged_error;

void WriteLog(LogLevel level, const char* file, int line, const char* format, va_list values) {
  char text[2048];
  std::vsnprintf(text, sizeof text, format, values);
  std::string message = text;
  if (file != nullptr) {
    const char* slash = std::strrchr(file, '/');
    message +=
        " (" + std::string(slash == nullptr ? file : slash + 1) + ":" + std::to_string(line) + ")";
  }

  static const char* const kNames[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  if (IsPrinted(level)) {
    std::fprintf(stderr, "[%s] %s\n", kNames[static_cast<int>(level)], message.c_str());
  }
  if (level == LogLevel::kError) record_error(ACLNN_ERR_INNER, message);
}

}  // namespace

bool IsPrinted(LogLevel level) {
  const char* threshold = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
  return threshold != nullptr && std::atoi(threshold) <= static_cast<int>(level);
}

void Log(LogLevel level, const char* file, int line, const char* format, ...) {
  va_list values;
  va_start(values, format);
  WriteLog(level, file, line, format, values);
  va_end(values);
}

void LogLine::operator()(const char* format, ...) const {
  if (level == LogLevel::kError) last_logged_error = {file, line};
  va_list values;
  va_start(values, format);
  WriteLog(level, file, line, format, values);
  va_end(values);
}

void Report(const char* file, int line, const char* format, ...) {
  if (std::exchange(last_logged_error, {}) == SourceLine(file, line)) return;
  va_list values;
  va_start(values, format);
  WriteLog(LogLevel::kError, file, line, format, values);
  va_end(values);
}

}  // namespace comm_ops::host
