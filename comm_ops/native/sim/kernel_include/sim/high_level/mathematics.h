// The mathematical functions and activations. The C library computes them in float, so their last
// bits may differ from the chip's polynomials.
#pragma once

#include "sim/high_level/scratch.h"

// Each is its enumerator in sim::Function and its name in Ascend C.
// clang-format off
#define COMM_OPS_SIM_FUNCTIONS_OF_ONE(X)                                                        \
  X(Acos) X(Acosh) X(Asin) X(Asinh) X(Atan) X(Atanh) X(Ceil) X(Cos) X(Cosh) X(Digamma) X(Erf)   \
  X(Erfc) X(Floor) X(Frac) X(Lgamma) X(Log) X(Log10) X(Log2) X(Round) X(Sigmoid) X(Sign) X(Sin) \
  X(Sinh) X(Tan) X(Tanh) X(Trunc)
#define COMM_OPS_SIM_GELUS(X) X(Gelu) X(FasterGelu) X(FasterGeluV2)
// clang-format on

#pragma GCC visibility push(default)
namespace comm_ops::sim {

enum class Function : uint8_t {
#define COMM_OPS_SIM_ENUMERATOR(Name) k##Name,
  COMM_OPS_SIM_FUNCTIONS_OF_ONE(COMM_OPS_SIM_ENUMERATOR) COMM_OPS_SIM_GELUS(COMM_OPS_SIM_ENUMERATOR)
#undef COMM_OPS_SIM_ENUMERATOR
  // Of a tensor and the scalar.
  kClampMax,
  kClampMin,
  kExpBySeries,
  kPowerOfScalar,
  kPowerToScalar,
  kSwish,
  // Of two tensors.
  kFmod,
  kGeGlu,
  kPower,
  kReGlu,
  kXor,
  // Of two tensors and the scalar.
  kAxpy,
  kSwiGlu,
};

struct FunctionCall {
  Function function;
  Local target;
  Local a;
  Local b;
  double scalar;
  Scratch scratch;
  uint32_t count;
  bool reuses_source = false;
  bool is_precise = false;  // halves are widened first, which takes more scratch
};

// The forms that CANN has of each function.
constexpr bool may_omit_count(Function function) {
  using F = Function;
  return function != F::kCeil && function != F::kDigamma && function != F::kFloor &&
         function != F::kLgamma && function != F::kReGlu && function != F::kRound;
}
constexpr bool takes_scratch(Function function) {
  return function != Function::kLog && function != Function::kLog10;
}

void apply_function(const Call& call, const FunctionCall& what);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

// Defines a function with and without a scratch buffer, and with and without a count. `sources`
// are the parameters after `dst`, `operands` are `a`, `b` and `scalar` of a FunctionCall, and
// `whole` is the tensor whose size is the count if none is given.
#define COMM_OPS_SIM_FUNCTION(...) COMM_OPS_SIM_FUNCTION_INTO(const, __VA_ARGS__)
#define COMM_OPS_SIM_FUNCTION_INTO(Const, Name, function, types, sources, operands, whole)        \
  template <class T, bool kReusesSource = false>                                                  \
  void Name(Const LocalTensor<T>& dst, COMM_OPS_SIM_LIST sources, const sim::Scratch& scratch,    \
            uint32_t count, sim::Site site = sim::Site()) {                                       \
    COMM_OPS_SIM_REQUIRE(Name, T, types);                                                         \
    COMM_OPS_CANN_REQUIRES(sim::takes_scratch(sim::Function::function) || sim::kNever<T>,         \
                           #Name " takes no scratch buffer");                                     \
    sim::apply_function({#Name, site}, {sim::Function::function, dst, COMM_OPS_SIM_LIST operands, \
                                        scratch, count, kReusesSource});                          \
  }                                                                                               \
  template <class T, bool kReusesSource = false>                                                  \
  void Name(Const LocalTensor<T>& dst, COMM_OPS_SIM_LIST sources, uint32_t count,                 \
            sim::Site site = sim::Site()) {                                                       \
    COMM_OPS_SIM_REQUIRE(Name, T, types);                                                         \
    sim::apply_function(                                                                          \
        {#Name, site},                                                                            \
        {sim::Function::function, dst, COMM_OPS_SIM_LIST operands, {}, count, kReusesSource});    \
  }                                                                                               \
  template <class T, bool kReusesSource = false>                                                  \
  void Name(Const LocalTensor<T>& dst, COMM_OPS_SIM_LIST sources,                                 \
            const sim::Scratch& scratch = {}, sim::Site site = sim::Site()) {                     \
    COMM_OPS_SIM_REQUIRE(Name, T, types);                                                         \
    COMM_OPS_CANN_REQUIRES(sim::may_omit_count(sim::Function::function) || sim::kNever<T>,        \
                           #Name " needs a count");                                               \
    sim::apply_function({#Name, site}, {sim::Function::function, dst, COMM_OPS_SIM_LIST operands, \
                                        scratch, whole.GetSize(), kReusesSource});                \
  }

#define COMM_OPS_SIM_OF_ONE(Name) \
  COMM_OPS_SIM_FUNCTION(Name, k##Name, sim::kHalfAndFloat, (const LocalTensor<T>& a), (a, {}, 0), a)
#define COMM_OPS_SIM_OF_TWO(Name, function, types)                                                 \
  COMM_OPS_SIM_FUNCTION(Name, function, types, (const LocalTensor<T>& a, const LocalTensor<T>& b), \
                        (a, b, 0), a)
#define COMM_OPS_SIM_POWER_TYPES (sim::kHalfAndFloat | sim::kTypes<int32_t>)

// clang-format off
COMM_OPS_SIM_FUNCTIONS_OF_ONE(COMM_OPS_SIM_OF_ONE)
COMM_OPS_SIM_OF_TWO(Fmod, kFmod, sim::kHalfAndFloat)
COMM_OPS_SIM_OF_TWO(GeGLU, kGeGlu, sim::kHalfAndFloat)
COMM_OPS_SIM_OF_TWO(ReGlu, kReGlu, sim::kHalfAndFloat | sim::kTypes<bfloat16_t>)
COMM_OPS_SIM_OF_TWO(Xor, kXor, sim::kTypes<int16_t> | sim::kTypes<uint16_t>)
COMM_OPS_SIM_OF_TWO(Power, kPower, COMM_OPS_SIM_POWER_TYPES)
COMM_OPS_SIM_FUNCTION(Power, kPowerToScalar, COMM_OPS_SIM_POWER_TYPES,
                      (const LocalTensor<T>& a, sim::Same<T> exponent), (a, {}, double(exponent)), a)
COMM_OPS_SIM_FUNCTION(Power, kPowerOfScalar, COMM_OPS_SIM_POWER_TYPES,
                      (sim::Same<T> base, const LocalTensor<T>& a), (a, {}, double(base)), a)
COMM_OPS_SIM_FUNCTION_INTO(COMM_OPS_LAX_CONST, SwiGLU, kSwiGlu, sim::kHalfAndFloat,
                           (const LocalTensor<T>& a, const LocalTensor<T>& b, float beta),
                           (a, b, beta), a)
// clang-format on

#undef COMM_OPS_SIM_POWER_TYPES
#undef COMM_OPS_SIM_OF_TWO
#undef COMM_OPS_SIM_OF_ONE
#undef COMM_OPS_SIM_FUNCTION_INTO
#undef COMM_OPS_SIM_FUNCTION

// `kFast` trades a division for a reciprocal, which here is as exact.
#define COMM_OPS_SIM_GELU(Name)                                                                \
  template <class T, bool kPrecise = false, bool kFast = false>                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch, \
            uint32_t count, sim::Site site = sim::Site()) {                                    \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                         \
    sim::apply_function(                                                                       \
        {#Name, site},                                                                         \
        {sim::Function::k##Name, dst, src, {}, 0, scratch, count, false, kPrecise});           \
  }                                                                                            \
  template <class T, bool kPrecise = false, bool kFast = false>                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,              \
            sim::Site site = sim::Site()) {                                                    \
    Name<T, kPrecise>(dst, src, sim::Scratch(), count, site);                                  \
  }                                                                                            \
  template <class T, bool kPrecise = false>                                                    \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                              \
            const sim::Scratch& scratch = {}, sim::Site site = sim::Site()) {                  \
    COMM_OPS_CANN_REQUIRES(sim::kNever<T>, #Name " needs a count");                            \
    Name<T, kPrecise>(dst, src, scratch, src.GetSize(), site);                                 \
  }
COMM_OPS_SIM_GELUS(COMM_OPS_SIM_GELU)
#undef COMM_OPS_SIM_GELU

#define COMM_OPS_SIM_CLAMP(Name)                                                                \
  template <class T, bool kReusesSource = false>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch,  \
            sim::Same<T> limit, uint32_t count, sim::Site site = sim::Site()) {                 \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                          \
    sim::apply_function({#Name, site},                                                          \
                        {sim::Function::k##Name, dst, src, {}, double(limit), scratch, count}); \
  }                                                                                             \
  template <class T, bool kReusesSource = false>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Same<T> limit,           \
            uint32_t count, sim::Site site = sim::Site()) {                                     \
    Name(dst, src, sim::Scratch(), limit, count, site);                                         \
  }
COMM_OPS_SIM_CLAMP(ClampMax)
COMM_OPS_SIM_CLAMP(ClampMin)
#undef COMM_OPS_SIM_CLAMP

template <class T, bool kReusesSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, sim::Same<T> beta,
           sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Swish, T, sim::kHalfAndFloat);
  sim::apply_function({"Swish", site},
                      {sim::Function::kSwish, dst, src, {}, double(beta), {}, count});
}

template <class T, bool kReusesSource = false>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
          sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Silu, T, sim::kHalfAndFloat);
  sim::apply_function({"Silu", site}, {sim::Function::kSwish, dst, src, {}, 1, {}, count});
}

// The fraction of each exponent goes through `kTerms` terms of the series. 0 is the basic Exp.
template <class T, uint8_t kTerms, bool kReusesSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const sim::Scratch& scratch,
         uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Exp, T, sim::kHalfAndFloat);
  if (kTerms == 0) {
    return sim::elementwise({"Exp", site}, sim::Operation::kExp, sim::counted(count), dst, src);
  }
  sim::apply_function(
      {"Exp", site},
      {sim::Function::kExpBySeries, dst, src, {}, kTerms, scratch, count, kReusesSource});
}

template <class T, uint8_t kTerms, bool kReusesSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
         sim::Site site = sim::Site()) {
  Exp<T, kTerms, kReusesSource>(dst, src, sim::Scratch(), count, site);
}

// Unlike the basic Axpy, this multiplies halves in float.
template <class T, class U, bool kReusesSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, sim::Same<U> factor,
          const LocalTensor<uint8_t>& scratch, uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Axpy, T, sim::kHalfAndFloat);
  COMM_OPS_SIM_REQUIRE(Axpy, U, sim::kTypes<half, T>);
  sim::apply_function({"Axpy", site},
                      {sim::Function::kAxpy, dst, src, dst, double(factor), scratch, count});
}

}  // namespace AscendC
