#include "core/element_operations.h"

#include <algorithm>
#include <cmath>

#include "core/elements.h"

namespace comm_ops::sim {

// `d` is the destination's old value, and `huge` says that the integers are uint64.
#define OF(expression)                                                                 \
  [](auto& chunk) {                                                                    \
    [[maybe_unused]] const bool huge = chunk.is_uint64;                                \
    for (size_t i = 0; i < chunk.length; ++i) {                                        \
      [[maybe_unused]] const auto a = chunk.a[i], b = chunk.b[i], d = chunk.result[i]; \
      chunk.result[i] = (expression);                                                  \
    }                                                                                  \
  }
#define ROW(operation, ...)  \
  case Operation::operation: \
    return { __VA_ARGS__ }

// A switch with no default, so that the compiler names an operation that has no row.
Formula formula_of(Operation operation) {
  using U = uint64_t;  // wraps, where int64_t would overflow
  constexpr bool kReadsTarget = true;
  // clang-format off
  switch (operation) {
    ROW(kAdd, OF(a + b), OF(U(a) + U(b)));
    ROW(kSub, OF(a - b), OF(U(a) - U(b)));
    ROW(kMul, OF(a * b), OF(U(a) * U(b)));
    ROW(kDiv, OF(a / b), OF(b == 0 ? ~U(0) : huge ? U(a) / U(b) : b == -1 ? -U(a) : U(a / b)));
    ROW(kMax, OF(larger(a, b)), OF((huge ? U(a) > U(b) : a > b) ? a : b));
    ROW(kMin, OF(smaller(a, b)), OF((huge ? U(a) < U(b) : a < b) ? a : b));
    ROW(kAnd, nullptr, OF(a & b));
    ROW(kOr, nullptr, OF(a | b));
    ROW(kNot, nullptr, OF(~a));
    ROW(kShiftLeft, nullptr, OF(U(b) > 63 ? 0 : U(a) << b));
    ROW(kShiftRight, nullptr, OF(huge ? (U(b) > 63 ? 0 : U(a) >> b) : U(a >> std::min<U>(b, 63))));
    ROW(kShiftRightRounded, nullptr, OF(b == 0 ? a : ((a >> std::min<U>(b - 1, 63)) + 1) >> 1));
    ROW(kAddRelu, OF(larger(a + b, 0.0f)), OF(std::max<int64_t>(a + b, 0)));
    ROW(kSubRelu, OF(larger(a - b, 0.0f)), OF(std::max<int64_t>(a - b, 0)));
    ROW(kRelu, OF(larger(a, 0.0f)), OF(std::max<int64_t>(a, 0)));
    ROW(kLeakyRelu, OF(a < 0 ? a * b : a), nullptr);
    ROW(kMulAddDst, OF(a * b + d), nullptr, kReadsTarget);
    ROW(kFusedMulAdd, OF(a * d + b), nullptr, kReadsTarget);
    ROW(kFusedMulAddRelu, OF(larger(a * d + b, 0.0f)), nullptr, kReadsTarget);
    ROW(kAbs, OF(std::fabs(a)), OF(a < 0 ? -U(a) : U(a)));
    ROW(kNeg, OF(-a), OF(-U(a)));
    ROW(kReciprocal, OF(1 / a), nullptr);
    ROW(kSqrt, OF(std::sqrt(a)), nullptr);
    ROW(kRsqrt, OF(1 / std::sqrt(a)), nullptr);
    ROW(kExp, OF(std::exp(a)), nullptr);
    ROW(kLn, OF(std::log(a)), nullptr);
    // `a` is the element's index.
    ROW(kIndex, OF(a + b), OF(U(a) + U(b)));
    // These keep the bits, so they take no formula.
    ROW(kCopy, nullptr, nullptr);
    ROW(kDuplicate, nullptr, nullptr);
  }
  // clang-format on
  return {nullptr, nullptr};
}

#undef ROW
#undef OF

}  // namespace comm_ops::sim
