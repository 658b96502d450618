// Calls whose meaning hangs on a number, a width or the order of two operands.
#include "bench.h"

KERNEL(extremes_with_nan) {
  TPipe pipe;
  const auto results = local<float>(pipe, 8);
  const float nan = __builtin_nanf("");
  const float values[8] = {Std::min(nan, 1.0f), Std::min(1.0f, nan),  Std::max(nan, 1.0f),
                           Std::max(1.0f, nan), Std::min(2.0f, 3.0f), Std::max(2.0f, 3.0f)};
  for (int i = 0; i < 8; ++i) results.SetValue(i, values[i]);
  sync<HardEvent::S_MTE3>();
  DataCopy(global<float>(out), results, 8);
}

// Gives the bits and the index of the largest of 64 floats, then the bits of their sum.
KERNEL(registers_as_bits) {
  TPipe pipe;
  const auto values = local<float>(pipe, 64), spare = local<float>(pipe, 64);
  const auto results = local<uint32_t>(pipe, 8);
  DataCopy(values, global<float>(x), 64);
  // CANN's number for MTE2_V.
  sync<static_cast<HardEvent>(4)>();
  WholeReduceMax(spare, values, 64, 1, 1, 1, 8);
  sync<HardEvent::V_S>();
  uint32_t bits, index;
  GetReduceMaxMinCount<float>(bits, index);
  ReduceSum(spare[8], values, spare[16], 64);
  const uint32_t all[8] = {bits, index, static_cast<uint32_t>(GetAccVal())};
  for (int i = 0; i < 8; ++i) results.SetValue(i, all[i]);
  sync<HardEvent::S_MTE3>();
  DataCopy(global<uint32_t>(out), results, 8);
}
