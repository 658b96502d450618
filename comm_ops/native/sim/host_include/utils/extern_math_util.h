// Integer arithmetic that says whether it overflowed.
#pragma once

namespace ge {

template <typename Left, typename Right, typename Result>
bool AddOverflow(Left left, Right right, Result& result) {
  return __builtin_add_overflow(left, right, &result);
}

template <typename Left, typename Right, typename Result>
bool MulOverflow(Left left, Right right, Result& result) {
  return __builtin_mul_overflow(left, right, &result);
}

template <typename T>
struct IntegerChecker {
  // Whether a T can hold the value.
  template <typename Value>
  static bool Compat(Value value) {
    T held;
    return !AddOverflow(value, 0, held);
  }
};

}  // namespace ge
