#include "text.h"

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>

#include "comm_ops/extensions.h"

namespace comm_ops {
namespace {

// A caller that never reads its errors must not grow without bound.
constexpr size_t kMaxUnreadBytes = 16384;

thread_local std::string unread_error;
thread_local std::string latest_error;
thread_local uint64_t error_count = 0;
thread_local int32_t last_code = 0;

std::string format_list(const char* format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  std::string text(std::vsnprintf(nullptr, 0, format, arguments), '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, again);
  va_end(again);
  return text;
}

}  // namespace

std::string formatted(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string text = format_list(format, arguments);
  va_end(arguments);
  return text;
}

void fail(int32_t code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const std::string text = format_list(format, arguments);
  va_end(arguments);
  throw Error(code, text);
}

void fail_system_call(const char* what) {
  const int cause = errno;
  fail(cause == ENOMEM ? ACL_ERROR_RT_MEMORY_ALLOCATION : ACL_ERROR_RT_INTERNAL_ERROR,
       "cannot %s: %s", what, std::strerror(cause));
}

std::string ranks_text(RankSet ranks) {
  std::string text = __builtin_popcountll(ranks) == 1 ? "rank " : "ranks ";
  while (ranks != 0) {
    const uint32_t first = lowest(ranks);
    uint32_t last = first;
    while (last < 63 && (ranks & only(last + 1))) ++last;
    if (last == first + 1) last = first;
    text += first == last ? formatted("%u", first) : formatted("%u-%u", first, last);
    ranks &= ~all_ranks(last + 1);
    if (ranks != 0) text += ", ";
  }
  return text;
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
      json += formatted("\\u%04x", letter);
    } else {
      json += letter;
    }
  }
  return json + '"';
}

std::string json_ranks(RankSet ranks) {
  std::string items;
  for (; ranks != 0; ranks &= ranks - 1)
    items += formatted(items.empty() ? "%u" : ", %u", lowest(ranks));
  return "[" + items + "]";
}

int32_t record_error(int32_t code, const std::string& message) {
  if (unread_error.size() > kMaxUnreadBytes) unread_error.clear();
  unread_error += unread_error.empty() ? message : "\n" + message;
  latest_error = message;
  last_code = code;
  ++error_count;
  return code;
}

uint64_t recorded_error_count() { return error_count; }
const std::string& latest_recorded_error() { return latest_error; }

std::string take_recent_error() { return std::exchange(unread_error, {}); }

}  // namespace comm_ops

const char* aclGetRecentErrMsg() {
  thread_local std::string returned;
  returned = comm_ops::take_recent_error();
  return returned.empty() ? nullptr : returned.c_str();
}

void commOpsRecordError(const char* message) {
  if (message != nullptr) comm_ops::record_error(ACL_ERROR_FAILURE, message);
}

aclError aclrtGetLastError(aclrtLastErrLevel) { return std::exchange(comm_ops::last_code, 0); }
aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return comm_ops::last_code; }
