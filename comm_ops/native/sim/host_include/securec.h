// The bounds-checked C library calls that CANN code uses.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstring>

using errno_t = int;
#define EOK 0

namespace comm_ops::host {
constexpr errno_t kBadBuffer = 22;
constexpr errno_t kTooSmall = 34;
}  // namespace comm_ops::host

inline errno_t memset_s(void* destination, size_t capacity, int value, size_t count) {
  if (destination == nullptr) return comm_ops::host::kBadBuffer;
  if (count > capacity) return comm_ops::host::kTooSmall;
  std::memset(destination, value, count);
  return EOK;
}

inline errno_t memcpy_s(void* destination, size_t capacity, const void* source, size_t count) {
  if (destination == nullptr || source == nullptr) return comm_ops::host::kBadBuffer;
  if (count > capacity) return comm_ops::host::kTooSmall;
  std::memmove(destination, source, count);
  return EOK;
}

inline errno_t strncpy_s(char* destination, size_t capacity, const char* source, size_t count) {
  if (destination == nullptr || source == nullptr) return comm_ops::host::kBadBuffer;
  size_t length = 0;
  while (length < count && source[length] != '\0') ++length;
  if (length >= capacity) return comm_ops::host::kTooSmall;
  std::memcpy(destination, source, length);
  destination[length] = '\0';
  return EOK;
}

inline errno_t strcpy_s(char* destination, size_t capacity, const char* source) {
  return strncpy_s(destination, capacity, source, capacity);
}

inline errno_t memmove_s(void* destination, size_t capacity, const void* source, size_t count) {
  return memcpy_s(destination, capacity, source, count);
}

inline errno_t strncat_s(char* destination, size_t capacity, const char* source, size_t count) {
  if (destination == nullptr) return comm_ops::host::kBadBuffer;
  const size_t used = strnlen(destination, capacity);
  return strncpy_s(destination + used, capacity - used, source, count);
}

inline errno_t strcat_s(char* destination, size_t capacity, const char* source) {
  return strncat_s(destination, capacity, source, capacity);
}

__attribute__((format(printf, 3, 4))) inline int sprintf_s(char* destination, size_t capacity,
                                                           const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int length = std::vsnprintf(destination, capacity, format, values);
  va_end(values);
  return length >= 0 && static_cast<size_t>(length) < capacity ? length : -1;
}

// Writes at most `count` characters. -1 means that the text was cut.
inline int vsnprintf_s(char* destination, size_t capacity, size_t count, const char* format,
                       va_list values) {
  if (destination == nullptr || format == nullptr || capacity == 0) return -1;
  const size_t room = count < capacity ? count + 1 : capacity;
  const int length = std::vsnprintf(destination, room, format, values);
  return length >= 0 && static_cast<size_t>(length) < room ? length : -1;
}

__attribute__((format(printf, 4, 5))) inline int snprintf_s(char* destination, size_t capacity,
                                                            size_t count, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int length = vsnprintf_s(destination, capacity, count, format, values);
  va_end(values);
  return length;
}
