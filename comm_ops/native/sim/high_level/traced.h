// Values that remember whether they come from memory that nothing wrote. Kernels compute on the
// padding of tails, so such garbage must spoil exactly the results that depend on it.
#pragma once

#include <cmath>
#include <vector>

#include "core/elements.h"

namespace comm_ops::sim {

template <class T>
struct Traced {
  Traced(T value = 0, uint32_t garbage = 0) : value(value), garbage(garbage) {}

  T value;
  uint32_t garbage;  // 0 if sound; else which of its Routine's origins it has, from 1
};

using Real = Traced<float>;
using Reals = std::vector<Real>;
// An integer, or the bits of any element that is only moved.
using Word = Traced<int64_t>;
using Words = std::vector<Word>;

template <class A, class B>
uint32_t garbage_of(const Traced<A>& a, const Traced<B>& b) {
  return a.garbage != 0 ? a.garbage : b.garbage;
}

inline Real operator+(Real a, Real b) { return {a.value + b.value, garbage_of(a, b)}; }
inline Real operator-(Real a, Real b) { return {a.value - b.value, garbage_of(a, b)}; }
inline Real operator*(Real a, Real b) { return {a.value * b.value, garbage_of(a, b)}; }
inline Real operator/(Real a, Real b) { return {a.value / b.value, garbage_of(a, b)}; }
inline Real larger_of(Real a, Real b) { return {larger(a.value, b.value), garbage_of(a, b)}; }
inline Real smaller_of(Real a, Real b) { return {smaller(a.value, b.value), garbage_of(a, b)}; }
inline Real exp_of(Real a) { return {std::exp(a.value), a.garbage}; }
inline Real root_of(Real a) { return {std::sqrt(a.value), a.garbage}; }

// As if it were stored in a float type and loaded again.
inline Real rounded(Real a, ElementType type) {
  if (type == ElementType::kFloat) return a;
  uint16_t bits;
  narrow(&bits, type, &a.value, 1);
  widen(&a.value, &bits, type, 1);
  return a;
}

// Neighbours first, as the vector unit adds, and rounded to `type` at each level.
inline Real sum_of(const Real* first, size_t count, ElementType type = ElementType::kFloat) {
  if (count <= 1) return count == 0 ? Real() : *first;
  const size_t left = size_t{1} << (63 - __builtin_clzl(count - 1));
  return rounded(sum_of(first, left, type) + sum_of(first + left, count - left, type), type);
}

}  // namespace comm_ops::sim
