// The moves behind ACL's copies and fills, which may touch a symmetric heap.
#pragma once

#include <cstddef>

namespace comm_ops {

void copy_bytes(void* destination, const void* source, size_t bytes);
void fill_bytes(void* destination, int value, size_t bytes);

}  // namespace comm_ops
