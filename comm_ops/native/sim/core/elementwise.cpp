// Element-wise arithmetic: in float for the floating types, in 64 bits for integers.
#include <cmath>
#include <numeric>

#include "core/elements.h"
#include "core/vector_walk.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kChunk = 256;

template <class Number>
struct Chunk {
  Number a[kChunk];
  Number b[kChunk];
  Number result[kChunk];
  size_t length;

  template <class Function>
  void map(Function function) {
    for (size_t i = 0; i < length; ++i) result[i] = function(a[i], b[i], result[i]);
  }
};

// `d` is the destination's old value.
#define CASE(operation, expression)                                        \
  case Operation::operation:                                               \
    return chunk.map([=]([[maybe_unused]] auto a, [[maybe_unused]] auto b, \
                         [[maybe_unused]] auto d) { return (expression); })

void compute(Operation operation, Chunk<float>& chunk, ElementType) {
  switch (operation) {
    CASE(kAdd, a + b);
    CASE(kSub, a - b);
    CASE(kMul, a * b);
    CASE(kDiv, a / b);
    CASE(kMax, larger(a, b));
    CASE(kMin, smaller(a, b));
    CASE(kAddRelu, larger(a + b, 0.0f));
    CASE(kSubRelu, larger(a - b, 0.0f));
    CASE(kLeakyRelu, a < 0 ? a * b : a);
    CASE(kSwish, a / (1 + std::exp(-b * a)));
    CASE(kPower, std::pow(a, b));
    CASE(kPowerOfScalar, std::pow(b, a));
    CASE(kFmod, std::fmod(a, b));
    CASE(kMulAddDst, a * b + d);
    CASE(kFusedMulAdd, a * d + b);
    CASE(kFusedMulAddRelu, larger(a * d + b, 0.0f));
    CASE(kAbs, std::fabs(a));
    CASE(kNeg, -a);
    CASE(kRelu, larger(a, 0.0f));
    CASE(kExp, std::exp(a));
    CASE(kLn, std::log(a));
    CASE(kReciprocal, 1 / a);
    CASE(kSqrt, std::sqrt(a));
    CASE(kRsqrt, 1 / std::sqrt(a));
    CASE(kLog2, std::log2(a));
    CASE(kLog10, std::log10(a));
    CASE(kSin, std::sin(a));
    CASE(kCos, std::cos(a));
    CASE(kTan, std::tan(a));
    CASE(kAsin, std::asin(a));
    CASE(kAcos, std::acos(a));
    CASE(kAtan, std::atan(a));
    CASE(kSinh, std::sinh(a));
    CASE(kCosh, std::cosh(a));
    CASE(kTanh, std::tanh(a));
    CASE(kAsinh, std::asinh(a));
    CASE(kAcosh, std::acosh(a));
    CASE(kAtanh, std::atanh(a));
    CASE(kErf, std::erf(a));
    CASE(kErfc, std::erfc(a));
    CASE(kSigmoid, 1 / (1 + std::exp(-a)));
    // The tanh approximation, which is what CANN documents.
    CASE(kGelu, a / (1 + std::exp(-1.59576912f * (a + 0.044715f * a * a * a))));
    CASE(kFloor, std::floor(a));
    CASE(kCeil, std::ceil(a));
    CASE(kRound, std::nearbyint(a));
    CASE(kTrunc, std::trunc(a));
    CASE(kFrac, a - std::trunc(a));
    CASE(kSign, static_cast<float>((a > 0) - (a < 0)));
    default:
      __builtin_trap();  // the headers let no other operation take floats
  }
}

int64_t integer_power(uint64_t base, int64_t exponent) {
  const auto value = static_cast<int64_t>(base);
  if (exponent < 0 && value != 1 && value != -1) return 0;
  uint64_t result = 1;
  for (uint64_t bits = exponent; bits != 0; bits /= 2, base *= base) result *= bits % 2 ? base : 1;
  return result;
}

void compute(Operation operation, Chunk<int64_t>& chunk, ElementType type) {
  using U = uint64_t;  // wraps, where int64_t would overflow
  const bool huge = type == ElementType::kUint64;
  switch (operation) {
    CASE(kAdd, U(a) + U(b));
    CASE(kSub, U(a) - U(b));
    CASE(kMul, U(a) * U(b));
    CASE(kDiv, b == 0 ? ~U(0) : huge ? U(a) / U(b) : b == -1 ? -U(a) : U(a / b));
    CASE(kMax, (huge ? U(a) > U(b) : a > b) ? a : b);
    CASE(kMin, (huge ? U(a) < U(b) : a < b) ? a : b);
    CASE(kAnd, a & b);
    CASE(kOr, a | b);
    CASE(kXor, a ^ b);
    CASE(kShiftLeft, U(b) > 63 ? 0 : U(a) << b);
    CASE(kShiftRight, huge ? (U(b) > 63 ? 0 : U(a) >> b) : U(a >> std::min<U>(b, 63)));
    CASE(kAddRelu, std::max<int64_t>(a + b, 0));
    CASE(kSubRelu, std::max<int64_t>(a - b, 0));
    CASE(kPower, integer_power(a, b));
    CASE(kAbs, a < 0 ? -U(a) : U(a));
    CASE(kNeg, -U(a));
    CASE(kNot, ~a);
    CASE(kRelu, std::max<int64_t>(a, 0));
    default:
      __builtin_trap();  // the headers let no other operation take integers
  }
}
#undef CASE

bool reads_target(Operation operation) {
  return operation >= Operation::kMulAddDst && operation <= Operation::kFusedMulAddRelu;
}

struct Addresses {
  uint8_t* target;
  const uint8_t* a;
  const uint8_t* b;
};

template <class Number>
void compute_run(Operation operation, const Run& run, Addresses at, ElementType target_type,
                 ElementType source_type, uint64_t scalar) {
  Chunk<Number> chunk;
  if (at.b == nullptr) {
    widen(chunk.b, &scalar, source_type, 1);
    std::fill_n(chunk.b, std::min(kChunk, run.length), chunk.b[0]);
  }
  const size_t source_size = size_of(source_type);
  for (size_t done = 0; done < run.length; done += kChunk) {
    chunk.length = std::min(kChunk, run.length - done);
    uint8_t* target = at.target + done * size_of(target_type);
    if (at.a) widen(chunk.a, at.a + done * source_size, source_type, chunk.length);
    if (at.b) widen(chunk.b, at.b + done * source_size, source_type, chunk.length);
    if (reads_target(operation)) widen(chunk.result, target, target_type, chunk.length);
    if (operation == Operation::kIndex)
      std::iota(chunk.a, chunk.a + chunk.length, run.index + done);
    compute(operation == Operation::kIndex ? Operation::kAdd : operation, chunk, source_type);
    narrow(target, target_type, chunk.result, chunk.length);
  }
}

void check_overlap(Instruction& instruction, const uint8_t* target, const uint8_t* source,
                   size_t bytes) {
  if (source == nullptr || source == target) return;
  const size_t distance = std::abs(target - source);
  if (distance >= std::min(bytes, kRepeatBytes)) return;
  instruction.core.report(Severity::kError, "overlap", instruction.call,
                          format("a source of %s starts %zu bytes from its destination; within a "
                                 "repeat they must overlap fully or not at all",
                                 instruction.call.api, distance));
}

}  // namespace

void elementwise(const Call& call, Operation operation, const Extent& extent, const Operand& target,
                 const Operand& a, const Operand& b, uint64_t scalar) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  const VectorWalk walk(instruction, extent, {&target, &a, &b}, operation == Operation::kCopy);
  const ElementType type = target.view.type;
  const size_t size = target.view.element_bytes;
  const ElementType source_type = a.present() ? a.view.type : type;
  walk.for_each([&](const Run& run) {
    Addresses at = {};
    if (a.present()) at.a = walk.read(a, run, 0);
    if (b.present()) at.b = walk.read(b, run, 1);
    if (reads_target(operation)) walk.read(target, run, 2);
    at.target = walk.write(target, run);
    check_overlap(instruction, at.target, at.a, run.length * size_of(source_type));
    check_overlap(instruction, at.target, at.b, run.length * size_of(source_type));

    if (operation == Operation::kDuplicate) return fill(at.target, &scalar, size, run.length);
    if (operation == Operation::kCopy)
      return void(std::memmove(at.target, at.a, run.length * size));
    (is_floating(type) ? compute_run<float> : compute_run<int64_t>)(operation, run, at, type,
                                                                    source_type, scalar);
  });
}

}  // namespace comm_ops::sim
