// All of this compiles for the simulator. A comment names where CANN refuses its line: in `both`
// releases, in `8.5`, or on `A2` and A3.
#include "kernel_operator.h"

using namespace AscendC;
using Floats = LocalTensor<float>;

void names(Floats x, LocalTensor<uint8_t> bits, TPipe& pipe, const Mc2CcTiling& tiling) {
  CompareScalar(bits, x, 1.0f, CMPMODE::LT, 64);
  Compares(bits, x, 1.0f, CMPMODE::LT, 64);  // 8.5
  ScalarGetCountOfValue<1>(3);
  GetBitCount<1>(3);  // 8.5
  SetAtomicNone();
  DisableDmaAtomic();                                   // 8.5
  Cast<float, int32_t, RoundMode::CAST_RINT>(1.0f);     // 8.5
  Nop<1>();                                             // A2
  ReduceRepeat<ReduceType::SUM>(x, x, 64, 1, 1, 1, 8);  // both
  pipe.DestroyWithoutPipeAll();                         // both
  GetTPipePtr();
  AscendC::GetTPipePtr();         // both
  AscendC::GetSysWorkSpacePtr();  // both
  AlignDown(9, 4);                // both
  (void)tiling.opType;            // both
}

void references(Floats x, const Floats& fixed, TQue<TPosition::VECIN, 1>& queue,
                GlobalTensor<float> g, const GlobalTensor<float>& fixed_g,
                LocalTensor<uint8_t> scratch, const uint32_t* shape) {
  queue.FreeTensor(x);
  queue.FreeTensor(fixed);  // both
  InitGlobalMemory(g, 8, 0.0f);
  InitGlobalMemory(g[8], 8, 0.0f);  // both
  g[8].SetValue(0, 1.0f);
  fixed_g.SetValue(0, 1.0f);  // both
  fixed.SetUserTag(1);        // both
  CreateVecIndex(x[8], 0.0f, 8);
  CreateVecIndex(x, 0.0f, uint64_t{8}, 1, 1, 8);
  CreateVecIndex(x[8], 0.0f, uint64_t{8}, 1, 1, 8);  // both
  SwiGLU(x, fixed, fixed, 1.0f, 8);
  SwiGLU(x[8], x, x, 1.0f, 8);  // both
  BroadCast<float, 2, 1>(x, x, shape, shape);
  BroadCast<float, 2, 1>(x, x, shape, shape, scratch);
  BroadCast<float, 2, 1>(x, x, shape, shape, scratch[32]);  // both
  CumSum(x, x, fixed, CumSumInfo{8, 8});
  CumSum(x, x, fixed, scratch, CumSumInfo{8, 8});
  CumSum(x[8], x, x, CumSumInfo{8, 8});  // both
  [[maybe_unused]] float* at_offset = g.GetPhyAddr(0);
  [[maybe_unused]] float* at_start = g.GetPhyAddr();  // both
}

void tilings(Floats x, LayerNormTiling norm, const LayerNormTiling& fixed_norm, PadTiling pad,
             PadParams sides, const RmsNormTiling& rms) {
  LayerNorm(x, x, x, x, x, x, 0.1f, norm);
  LayerNorm(x, x, x, x, x, x, 0.1f, fixed_norm);  // both
  RmsNorm(x, x, x, 0.1f, rms);
  Pad(x, x, sides, pad);
  Pad(x, x, PadParams(), pad);  // both
}

void forms(Floats x, LocalTensor<uint8_t> scratch, GlobalTensor<float> g) {
  Sin(x, x);
  Floor(x, x, 8);
  Floor(x, x);  // both
  Gelu(x, x, 8);
  Gelu(x, x);  // both
  Log2(x, x, scratch, 8);
  Log(x, x, scratch, 8);  // both
  Std::min(1, 2);
  Std::min(1, 2L);               // 8.5
  g.ReinterpretCast<uint8_t>();  // A2
}
