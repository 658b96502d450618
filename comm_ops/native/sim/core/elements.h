// Arrays whose element type is only known at run time.
#pragma once

#include <cstring>

#include "sim/copy.h"

namespace comm_ops::sim {

inline bool is_floating(ElementType type) { return type >= ElementType::kHalf; }
inline bool is_unsigned(ElementType type) {
  return !is_floating(type) && static_cast<int>(type) % 2;
}
size_t size_of(ElementType type);
const char* name_of(ElementType type);

// Integers are computed in 64 bits and wrap when they are stored.
void widen(int64_t* to, const void* from, ElementType type, size_t count);
void narrow(void* to, ElementType type, const int64_t* from, size_t count);

// Exact for every type.
long double load(const void* element, ElementType type);
// The value must be in the type's range.
void store(void* element, ElementType type, long double value);

void fill(void* to, const void* element, size_t element_bytes, size_t count);
// kNone copies.
void combine_into(void* to, const void* from, size_t bytes, Combine combine, ElementType type);

// As the chip's, these give NaN if either operand is.
template <class T>
T larger(T a, T b) {
  return a != a || a > b ? a : b;
}
template <class T>
T smaller(T a, T b) {
  return a != a || a < b ? a : b;
}

}  // namespace comm_ops::sim
