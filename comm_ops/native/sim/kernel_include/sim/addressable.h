// Lets a kernel take the address of an element-wise call, as in `Kernel<float, Exp<float>>`, or
// of one that sets an atomic mode.
//
// Our functions have one more parameter than CANN's, the caller's line, so their addresses have
// another type. Each name therefore gets a second template that takes any parameters. Its result
// type can only be deduced from a function pointer, so an ordinary call never picks it.
#pragma once

#include "sim/high_level.h"
#include "sim/vector_arithmetic.h"
#include "sim/vector_layout.h"

namespace AscendC {

#define COMM_OPS_SIM_ADDRESSABLE(Name)                                                        \
  template <class T, auto... kOptions, class Result, class... Parameters>                     \
  Result Name(const LocalTensor<T>& dst, Parameters... parameters) {                          \
    Name<T, kOptions...>(dst, parameters..., sim::site_of_call(__builtin_return_address(0))); \
  }
#define COMM_OPS_SIM_FOUR(a, b, c, d) \
  COMM_OPS_SIM_ADDRESSABLE(a)         \
  COMM_OPS_SIM_ADDRESSABLE(b) COMM_OPS_SIM_ADDRESSABLE(c) COMM_OPS_SIM_ADDRESSABLE(d)

COMM_OPS_SIM_FOUR(Add, Sub, Mul, Div)
COMM_OPS_SIM_FOUR(Max, Min, And, Or)
COMM_OPS_SIM_FOUR(Adds, Muls, Maxs, Mins)
COMM_OPS_SIM_FOUR(Abs, Not, Relu, LeakyRelu)
COMM_OPS_SIM_FOUR(Exp, Ln, Sqrt, Rsqrt)
COMM_OPS_SIM_FOUR(Reciprocal, ShiftLeft, ShiftRight, Duplicate)
COMM_OPS_SIM_FOUR(AddRelu, SubRelu, FusedMulAdd, FusedMulAddRelu)
COMM_OPS_SIM_FOUR(MulAddDst, Axpy, Power, Fmod)
COMM_OPS_SIM_FOUR(Log, Log2, Log10, Xor)
COMM_OPS_SIM_FOUR(Sin, Cos, Tan, Sign)
COMM_OPS_SIM_FOUR(Asin, Acos, Atan, Erf)
COMM_OPS_SIM_FOUR(Sinh, Cosh, Tanh, Erfc)
COMM_OPS_SIM_FOUR(Asinh, Acosh, Atanh, Frac)
COMM_OPS_SIM_FOUR(Floor, Ceil, Round, Trunc)
COMM_OPS_SIM_FOUR(Sigmoid, Gelu, Silu, Swish)

#undef COMM_OPS_SIM_FOUR
#undef COMM_OPS_SIM_ADDRESSABLE

#define COMM_OPS_SIM_ADDRESSABLE(Name)                       \
  template <class T, class Result>                           \
  Result Name() {                                            \
    Name<T>(sim::site_of_call(__builtin_return_address(0))); \
  }
COMM_OPS_SIM_ADDRESSABLE(SetAtomicAdd)
COMM_OPS_SIM_ADDRESSABLE(SetAtomicMax)
COMM_OPS_SIM_ADDRESSABLE(SetAtomicMin)
#undef COMM_OPS_SIM_ADDRESSABLE

}  // namespace AscendC
