// Each scenario is a function, which the program's argument picks.
#pragma once

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "acl/acl.h"

inline aclrtStream stream = nullptr;

inline std::map<std::string, void (*)()>& scenarios() {
  static std::map<std::string, void (*)()> all;
  return all;
}

#define SCENARIO(name)                                                         \
  static void name();                                                          \
  static const bool name##_is_known = scenarios().emplace(#name, name).second; \
  static void name()

template <class T>
T* on_device(const std::vector<T>& values) {
  void* block = nullptr;
  const size_t bytes = values.size() * sizeof(T);
  aclrtMalloc(&block, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(block, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  return static_cast<T*>(block);
}

// Waits for the stream first.
template <class T>
void show(const char* label, const T* device, size_t count = 1, size_t step = 1) {
  aclrtSynchronizeStream(stream);
  std::printf("%s:", label);
  for (size_t i = 0; i < count; ++i) {
    T value;
    aclrtMemcpy(&value, sizeof value, device + i * step, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf(" %g", static_cast<double>(value));
  }
  std::printf("\n");
}
