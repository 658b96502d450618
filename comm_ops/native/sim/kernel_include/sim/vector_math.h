// The high-level mathematical functions. They are computed by the C library in float, so their last
// bits may differ from the chip's polynomials, and their scratch buffers go unused.
#pragma once

#include "sim/vector_call.h"

namespace AscendC {

#define COMM_OPS_SIM_FUNCTION(Name, operation)                                                 \
  template <class T, bool kReusesSource = false, bool kFast = false>                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,              \
            sim::Site site = sim::Site()) {                                                    \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                         \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, src); \
  }                                                                                            \
  template <class T, bool kReusesSource = false, bool kFast = false>                           \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, \
            uint32_t count, sim::Site site = sim::Site()) {                                    \
    Name(dst, src, count, site);                                                               \
  }                                                                                            \
  template <class T, bool kReusesSource = false>                                               \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                              \
            const LocalTensor<uint8_t>& = {}, sim::Site site = sim::Site()) {                  \
    Name(dst, src, src.GetSize(), site);                                                       \
  }

// `b` is a tensor or a scalar. The arguments after it are those of sim::elementwise after `a`.
#define COMM_OPS_SIM_FUNCTION_OF_TWO(Name, operation, types, B, ...)                        \
  template <class T, bool kReusesSource = false>                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const B& b, uint32_t count, \
            sim::Site site = sim::Site()) {                                                 \
    COMM_OPS_SIM_REQUIRE(Name, T, types);                                                   \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, a, \
                     __VA_ARGS__);                                                          \
  }                                                                                         \
  template <class T, bool kReusesSource = false>                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const B& b,                 \
            const LocalTensor<uint8_t>&, uint32_t count, sim::Site site = sim::Site()) {    \
    Name(dst, a, b, count, site);                                                           \
  }                                                                                         \
  template <class T, bool kReusesSource = false>                                            \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const B& b,                 \
            const LocalTensor<uint8_t>& = {}, sim::Site site = sim::Site()) {               \
    Name(dst, a, b, a.GetSize(), site);                                                     \
  }

// clang-format off
COMM_OPS_SIM_FUNCTION(Log, kLn)
COMM_OPS_SIM_FUNCTION(Log2, kLog2)
COMM_OPS_SIM_FUNCTION(Log10, kLog10)
COMM_OPS_SIM_FUNCTION(Sin, kSin)
COMM_OPS_SIM_FUNCTION(Cos, kCos)
COMM_OPS_SIM_FUNCTION(Tan, kTan)
COMM_OPS_SIM_FUNCTION(Asin, kAsin)
COMM_OPS_SIM_FUNCTION(Acos, kAcos)
COMM_OPS_SIM_FUNCTION(Atan, kAtan)
COMM_OPS_SIM_FUNCTION(Sinh, kSinh)
COMM_OPS_SIM_FUNCTION(Cosh, kCosh)
COMM_OPS_SIM_FUNCTION(Tanh, kTanh)
COMM_OPS_SIM_FUNCTION(Asinh, kAsinh)
COMM_OPS_SIM_FUNCTION(Acosh, kAcosh)
COMM_OPS_SIM_FUNCTION(Atanh, kAtanh)
COMM_OPS_SIM_FUNCTION(Erf, kErf)
COMM_OPS_SIM_FUNCTION(Erfc, kErfc)
COMM_OPS_SIM_FUNCTION(Sigmoid, kSigmoid)
COMM_OPS_SIM_FUNCTION(Gelu, kGelu)
COMM_OPS_SIM_FUNCTION(Floor, kFloor)
COMM_OPS_SIM_FUNCTION(Ceil, kCeil)
COMM_OPS_SIM_FUNCTION(Round, kRound)
COMM_OPS_SIM_FUNCTION(Trunc, kTrunc)
COMM_OPS_SIM_FUNCTION(Frac, kFrac)
COMM_OPS_SIM_FUNCTION(Sign, kSign)

COMM_OPS_SIM_FUNCTION_OF_TWO(Power, kPower, sim::kHalfAndFloat | sim::kTypes<int32_t>, LocalTensor<T>, b)
COMM_OPS_SIM_FUNCTION_OF_TWO(Power, kPower, sim::kHalfAndFloat | sim::kTypes<int32_t>, sim::Same<T>, {}, sim::bits_of(b))
COMM_OPS_SIM_FUNCTION_OF_TWO(Fmod, kFmod, sim::kHalfAndFloat, LocalTensor<T>, b)
COMM_OPS_SIM_FUNCTION_OF_TWO(Xor, kXor, sim::kTypes<int16_t> | sim::kTypes<uint16_t>, LocalTensor<T>, b)
// clang-format on

#undef COMM_OPS_SIM_FUNCTION
#undef COMM_OPS_SIM_FUNCTION_OF_TWO

#define COMM_OPS_SIM_CLAMP(Name, operation)                                                       \
  template <class T, bool kReusesSource = false>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, sim::Same<T> limit,             \
            uint32_t count, sim::Site site = sim::Site()) {                                       \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                            \
    sim::elementwise({#Name, site}, sim::Operation::operation, sim::counted(count), dst, src, {}, \
                     sim::bits_of(limit));                                                        \
  }                                                                                               \
  template <class T, bool kReusesSource = false>                                                  \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,    \
            sim::Same<T> limit, uint32_t count, sim::Site site = sim::Site()) {                   \
    Name(dst, src, limit, count, site);                                                           \
  }
COMM_OPS_SIM_CLAMP(ClampMax, kMin)
COMM_OPS_SIM_CLAMP(ClampMin, kMax)
#undef COMM_OPS_SIM_CLAMP

template <class T, bool kReusesSource = false>
void Power(const LocalTensor<T>& dst, sim::Same<T> base, const LocalTensor<T>& exponents,
           uint32_t count, sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Power, T, sim::kHalfAndFloat);
  sim::elementwise({"Power", site}, sim::Operation::kPowerOfScalar, sim::counted(count), dst,
                   exponents, {}, sim::bits_of(base));
}

template <class T, bool kReusesSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, sim::Same<T> beta,
           sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(Swish, T, sim::kHalfAndFloat);
  sim::elementwise({"Swish", site}, sim::Operation::kSwish, sim::counted(count), dst, src, {},
                   sim::bits_of(beta));
}

template <class T, bool kReusesSource = false>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
          sim::Site site = sim::Site()) {
  Swish(dst, src, count, 1, site);
}

}  // namespace AscendC
