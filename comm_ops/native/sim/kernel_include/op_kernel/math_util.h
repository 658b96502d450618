// Integer division and alignment, from CANN's library for operators.
#pragma once

#include "kernel_operator.h"

namespace Ops::Base {

template <class T>
constexpr T CeilDiv(T a, T b) {
  return AscendC::Std::ceil_division(static_cast<uint64_t>(a), static_cast<uint64_t>(b));
}
template <class T>
constexpr T FloorDiv(T a, T b) {
  return a / b;
}
template <class T>
constexpr T CeilAlign(T a, T b) {
  return CeilDiv(a, b) * b;
}
template <class T>
constexpr T FloorAlign(T a, T b) {
  return FloorDiv(a, b) * b;
}

}  // namespace Ops::Base
