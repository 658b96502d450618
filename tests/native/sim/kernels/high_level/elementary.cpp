// The mathematical functions, the reductions, Broadcast and Arange.
#include "high_level/slots.h"

// clang-format off
#define OF_ONE(Name) CALL(Name, Name(t(0), t(1), scratch, n[0]))
#define OF_TWO(Name) CALL(Name, Name(t(0), t(1), t(2), scratch, n[0]))
COMM_OPS_SIM_FUNCTIONS_OF_ONE(OF_ONE) COMM_OPS_SIM_GELUS(OF_ONE)
OF_TWO(Fmod) OF_TWO(GeGLU) OF_TWO(ReGlu) OF_TWO(Power)
CALL(SwiGLU, SwiGLU(t(0), t(1), t(2), 1.5f, scratch, n[0]))
CALL(Exp, Exp<T, 10>(t(0), t(1), scratch, n[0]))
CALL(ExpOfTwoTerms, Exp<T, 2>(t(0), t(1), n[0]))
CALL(Axpy, Axpy(t(0), t(1), T(3), scratch, n[0]))
CALL(ClampMin, ClampMin(t(0), t(1), scratch, T(0.5), n[0]))
CALL(Swish, Swish(t(0), t(1), n[0], T(1.5)))
CALL(PowerOfThree, Power(t(0), T(3), t(1), scratch, n[0]))
CALL(Cube, Power(t(0), t(1), T(3), scratch, n[0]))
CALL_ON(whole_powers, int32_t, Power(t(0), t(1), t(2), scratch, n[0]); Power(t(3), 3, t(2), n[0]))
CALL_ON(xors, int16_t, Xor(t(0), t(1), t(2), scratch, n[0]); ReduceXorSum(t(3), t(1), t(2), n[0]))

#define FOLD(Name, Type) CALL_ON(Name##_##Type, Type,                                       \
    if (n[2]) Name<T, Pattern::Reduce::AR>(t(0), t(1), scratch, n, true);                   \
    else Name<T, Pattern::Reduce::RA>(t(0), t(1), scratch, n, true))
FOLD(ReduceSum, float) FOLD(ReduceMean, float) FOLD(ReduceProd, float) FOLD(ReduceMax, half)
FOLD(ReduceMin, float) FOLD(ReduceAny, uint8_t) FOLD(ReduceAll, uint8_t) FOLD(ReduceAll, float)
CALL(Sum, Sum(t(0), t(1), scratch, {n[0], n[1], n[2]}))  // <sum>
CALL(Mean, Mean<T, float>(t(0), t(1), scratch, {n[0], n[1], n[2]}))
CALL(CumSum, CumSum(t(0), t(2), t(1), scratch, {n[0], n[1]}))
#define BROADCAST(Type) CALL_ON(Broadcast_##Type, Type,                                     \
    if (n[4]) Broadcast<T, 2, 1>(t(0), t(1), n, n + 2, scratch);                            \
    else Broadcast<T, 2, 0>(t(0), t(1), n, n + 2, scratch))
BROADCAST(half) BROADCAST(float) BROADCAST(int8_t)
CALL(Arange, Arange(t(0), T(-3), T(0.5), n[0]))

// Mistakes, and their correct twins.
CALL_ON(free_ub, float, Erf(t(0), t(1), n[0]))  // <free_ub>
CALL_ON(live_data, float, Tanh(t(0), t(1), AS(uint8_t, 2), 64);  // <live_data>
        Adds(t(3), t(2)[n[0]], 1.f, 64); Duplicate(t(2), 0.f, 64))
CALL_ON(reused_source, float, if (n[0]) Sin<T, true>(t(0), t(1), 64); else Sin(t(0), t(1), 64))
CALL_ON(reused_rows, float, ReduceSum<T, Pattern::Reduce::RA, true>(t(0), t(1), scratch, n, true))
CALL_ON(silu_in_place, float, Silu(t(n[0]), t(1), 64))  // <silu_in_place>
CALL_ON(scratch_on_result, float, Tanh(t(0), t(1), AS(uint8_t, 0), 64))
CALL_ON(scratch_being_loaded, float, DataCopy(scratch, global<uint8_t>(y), 256);
        if (n[0]) sync<HardEvent::MTE2_V>();
        Tanh(t(0), t(1), scratch, 64))
CALL_ON(popped, float, LocalTensor<T> rest; PopStackBuffer<T, TPosition::LCM>(rest);
        Duplicate(rest, 1.f, 64); t(0).SetValue(0, rest.GetSize());
        if (n[0]) Tanh(t(2), t(1), 64);
        Adds(t(3), rest, 1.f, 64))
CALL_ON(sort, float, Sort<T, true>(t(0), t(1), AS(uint32_t, 2), scratch.ReinterpretCast<T>(), 4))
CALL_ON(padded_tail, float, auto tail = local<T>(slots.pipe, 64); Duplicate(tail, 1.f, 60);
        Erf(tail, tail, 64); Adds(t(0), tail, 0.f, n[0]))
    // clang-format on
