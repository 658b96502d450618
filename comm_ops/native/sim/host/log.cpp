#include "comm_ops_host/log.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "comm_ops/error.h"

namespace comm_ops::host {

void Log(LogLevel level, const char* file, int line, const char* format, ...) {
  const char* threshold = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
  const bool printed = threshold != nullptr && std::atoi(threshold) <= static_cast<int>(level);
  if (level != LogLevel::kError && !printed) return;

  char text[2048];
  va_list values;
  va_start(values, format);
  std::vsnprintf(text, sizeof text, format, values);
  va_end(values);
  const char* slash = std::strrchr(file, '/');
  const std::string message = std::string(text) + " (" + (slash == nullptr ? file : slash + 1) +
                              ":" + std::to_string(line) + ")";

  static const char* const kNames[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  if (printed) std::fprintf(stderr, "[%s] %s\n", kNames[static_cast<int>(level)], message.c_str());
  if (level == LogLevel::kError) record_error(ACLNN_ERR_INNER, message);
}

}  // namespace comm_ops::host
