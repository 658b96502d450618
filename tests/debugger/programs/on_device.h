// Host code that the debugged programs share.
#pragma once

#include <vector>

#include "acl/acl.h"

// Element i is i % period - period / 2.
template <class T>
T* counted_on_device(int count, int period) {
  std::vector<T> values;
  for (int i = 0; i < count; ++i) values.push_back(T(float(i % period - period / 2)));
  void* data = nullptr;
  aclrtMalloc(&data, count * sizeof(T), ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(data, count * sizeof(T), values.data(), count * sizeof(T), ACL_MEMCPY_HOST_TO_DEVICE);
  return static_cast<T*>(data);
}
