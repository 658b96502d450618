// The names with which ascend950 kernels describe a computation as a graph. Tiling for other chips
// may include such a description, and never uses it. So these are only declared: code that needs
// more does not compile.
#pragma once

#include <cstdint>

#include "comm_ops_host/registry.h"

#ifndef __aicore__
#define __aicore__
#endif
#ifndef __global__
#define __global__
#endif
#ifndef __gm__
#define __gm__
#endif

#define MAKE_CONST(Number, number)          \
  struct COMM_OPS_UNIQUE(CommOpsConstant) { \
    static constexpr Number value = number; \
  }

namespace Ops::Base {

struct half;
struct bfloat16_t;
struct uint1_t;
enum class MemLevel : uint8_t { LEVEL_0, LEVEL_1, LEVEL_2 };

// clang-format off
#define COMM_OPS_OF_TYPES(name) template <class...> struct name;
COMM_OPS_OF_TYPES(LocalTensor) COMM_OPS_OF_TYPES(GlobalTensor) COMM_OPS_OF_TYPES(Elems)
COMM_OPS_OF_TYPES(Bind) COMM_OPS_OF_TYPES(DAGSch)
template <MemLevel = MemLevel::LEVEL_0, bool = false> struct MemOptCfg;

namespace Placeholder {
enum HolderScope { GM, VECTOR };
template <HolderScope = GM, int = 0> struct InAttr;
template <HolderScope = GM> struct ScopeAttr;
template <int = 0> struct ScalarAttr;
template <class, int, class = void> struct Var;
COMM_OPS_OF_TYPES(In0) COMM_OPS_OF_TYPES(In1) COMM_OPS_OF_TYPES(In2) COMM_OPS_OF_TYPES(In3)
COMM_OPS_OF_TYPES(In4) COMM_OPS_OF_TYPES(In5) COMM_OPS_OF_TYPES(In6) COMM_OPS_OF_TYPES(In7)
COMM_OPS_OF_TYPES(In8) COMM_OPS_OF_TYPES(In9) COMM_OPS_OF_TYPES(In10) COMM_OPS_OF_TYPES(In11)
COMM_OPS_OF_TYPES(Out0) COMM_OPS_OF_TYPES(Out1) COMM_OPS_OF_TYPES(Out2) COMM_OPS_OF_TYPES(Out3)
COMM_OPS_OF_TYPES(Out4) COMM_OPS_OF_TYPES(Out5) COMM_OPS_OF_TYPES(Out6) COMM_OPS_OF_TYPES(Out7)
COMM_OPS_OF_TYPES(Out8) COMM_OPS_OF_TYPES(Out9)
}  // namespace Placeholder

namespace Vec {
COMM_OPS_OF_TYPES(CopyIn) COMM_OPS_OF_TYPES(CopyOut) COMM_OPS_OF_TYPES(Copy)
COMM_OPS_OF_TYPES(Duplicate) COMM_OPS_OF_TYPES(Reciprocal) COMM_OPS_OF_TYPES(Log)
COMM_OPS_OF_TYPES(Abs) COMM_OPS_OF_TYPES(Exp) COMM_OPS_OF_TYPES(Sin) COMM_OPS_OF_TYPES(Cos)
COMM_OPS_OF_TYPES(AtanPolyApprox) COMM_OPS_OF_TYPES(Erf) COMM_OPS_OF_TYPES(Erfc)
COMM_OPS_OF_TYPES(Sqrt) COMM_OPS_OF_TYPES(Sqrt0ULP) COMM_OPS_OF_TYPES(Add) COMM_OPS_OF_TYPES(Adds)
COMM_OPS_OF_TYPES(Sub) COMM_OPS_OF_TYPES(Subs) COMM_OPS_OF_TYPES(Mul) COMM_OPS_OF_TYPES(Muls)
COMM_OPS_OF_TYPES(Div) COMM_OPS_OF_TYPES(Divs) COMM_OPS_OF_TYPES(DivHighPrecision)
COMM_OPS_OF_TYPES(Fmod) COMM_OPS_OF_TYPES(FmodHighPrecision) COMM_OPS_OF_TYPES(Relu)
COMM_OPS_OF_TYPES(LeakyRelu) COMM_OPS_OF_TYPES(Max) COMM_OPS_OF_TYPES(Maxs) COMM_OPS_OF_TYPES(Min)
COMM_OPS_OF_TYPES(Mins) COMM_OPS_OF_TYPES(And) COMM_OPS_OF_TYPES(Ands) COMM_OPS_OF_TYPES(Or)
COMM_OPS_OF_TYPES(Ors) COMM_OPS_OF_TYPES(Not) COMM_OPS_OF_TYPES(Power)
COMM_OPS_OF_TYPES(FusedMulAdd) COMM_OPS_OF_TYPES(Axpy) COMM_OPS_OF_TYPES(ReduceOp)
COMM_OPS_OF_TYPES(ReduceSumOp) COMM_OPS_OF_TYPES(ReduceProdOp) COMM_OPS_OF_TYPES(ReduceMaxOp)
COMM_OPS_OF_TYPES(ReduceMinOp) COMM_OPS_OF_TYPES(ReduceAnyOp) COMM_OPS_OF_TYPES(ReduceAllOp)
template <class, class, int> struct Cast;
template <class, class, int> struct Compare;
template <class, class, int> struct Select;
template <class, int> struct Truncate;
template <class, int = 0> struct CopyInBrc;
template <class, int = 0, int = -1> struct Brc;

// The bases of an operator's own steps. They take the types of the result and of each input.
template <class, class, int = 0, int = 0, bool = false> struct ElemwiseUnaryOP {};
template <class, class, class, int = 0, int = 0, bool = false> struct ElemwiseBinaryOP {};
template <class, class, class, class, int = 0, int = 0, bool = false> struct ElemwiseTernaryOP {};
template <class, class, class, class, class, int = 0, int = 0, bool = false>
struct ElemwiseQuaternaryOP {};
}  // namespace Vec
#undef COMM_OPS_OF_TYPES
// clang-format on

}  // namespace Ops::Base
