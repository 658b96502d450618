#pragma once

namespace Ops::Base {

template <typename T>
constexpr T FloorDiv(T value, T divisor) {
  return divisor == 0 ? value : value / divisor;
}

template <typename T>
constexpr T CeilDiv(T value, T divisor) {
  return divisor == 0 ? value : value / divisor + (value % divisor > 0 ? 1 : 0);
}

template <typename T>
constexpr T FloorAlign(T value, T step) {
  return step == 0 ? 0 : value / step * step;
}

template <typename T>
constexpr T CeilAlign(T value, T step) {
  return CeilDiv(value, step) * step;
}

}  // namespace Ops::Base
