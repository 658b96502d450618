// The calls that LLM kernels are made of.
#include "high_level/slots.h"

#define SHAPE {n[0], n[1], n[0], n[2]}
#define ROUNDS TILING(SoftMaxTiling)
constexpr SoftmaxConfig kUnspread = {false, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};
constexpr WelfordUpdateConfig kCopiesRest = {true};

// clang-format off
CALL(SoftMax, SoftMax<T>(t(0), t(2), t(3), t(1), scratch, ROUNDS, SHAPE);
     SimpleSoftMax<T>(t(4), t(2), t(3), t(1), scratch, ROUNDS, SHAPE))
CALL(SoftMaxAlone, auto src = t(1); const uint32_t whole[] = {n[0], n[1]}, live[] = {n[0], n[2]};
     if (n[3]) src.SetShapeInfo(ShapeInfo(2, whole, 2, live, DataFormat::ND));
     SoftMax<T>(t(0), src, SoftMaxTiling()))
CALL(SoftMaxNz, SoftMax<T, false, false, true>(t(0), f(2), f(3), t(1), scratch, ROUNDS, SHAPE))
CALL(LogSoftMax, LogSoftMax<T>(t(0), t(2), t(3), t(1), scratch, LogSoftMaxTiling(), SHAPE))
CALL(SoftmaxFlash, SoftmaxFlash<T>(t(0), t(2), t(3), t(1), t(4), t(2), t(3), scratch, ROUNDS, false, SHAPE);
     SoftmaxFlash<T>(t(6), t(2), t(3), t(5), t(4), t(2), t(3), scratch, ROUNDS, true, SHAPE))
CALL(SoftmaxFlashV2, SoftmaxFlashV2<T>(t(0), f(2), f(3), t(1), t(4), f(2), f(3), scratch, ROUNDS, SHAPE);
     SoftmaxFlashV2<T, true>(t(6), f(2), f(3), t(5), t(4), f(2), f(3), scratch, ROUNDS, SHAPE))
CALL_ON(unspread, float, const auto rounds = SoftMaxFlashV2TilingFunc(SHAPE, 4, 4, scratch.GetSize());
     SoftmaxFlashV2<T, true, false, false, false, kUnspread>(t(6), t(7), t(2), t(3), t(5), t(4), t(2), t(3), scratch, rounds, SHAPE))
CALL_ON(simple, float, SimpleSoftMax<T>(t(0), t(2), t(3), t(1), ROUNDS, SHAPE))
CALL_ON(SoftmaxFlashV3, half, SoftMaxParams params = {n[0], n[1], n[0], n[2], 1, 8, 0.5};
     SoftmaxFlashV3<T, float>(t(0), f(7), f(2), f(3), t(1), t(4), f(7), f(2), f(3), scratch, ROUNDS, params);
     params.loopCnt = 2;
     SoftmaxFlashV3<T, float, true>(t(6), f(7), f(2), f(3), t(5), t(4), f(7), f(2), f(3), scratch, ROUNDS, params))
CALL(SoftmaxGrad, SoftmaxGrad<T>(t(0), t(2), t(1), scratch, ROUNDS, false, SHAPE);
     SoftmaxGradFront<T>(t(3), t(2), t(1), scratch, ROUNDS, SHAPE))
CALL(AdjustSoftMaxRes, const bool found = AdjustSoftMaxRes<T, float>(t(0), f(1), n[3], T(7), SHAPE);
     f(2).SetValue(0, found))

CALL(RmsNorm, RmsNorm(t(0), t(1), t(2), scratch, T(0.25), TILING(RmsNormTiling)))
#define NORM(Name) CALL(Name, Name(t(0), t(4), t(5), t(1), t(2), t(3), scratch, T(0.25), TILING(Name##Tiling)))
NORM(LayerNorm) NORM(BatchNorm) NORM(GroupNorm)
CALL_ON(reusing, float, LayerNorm<T, true>(t(0), t(4), t(5), t(1), t(2), t(3), scratch, 0.25f, TILING(LayerNormTiling)))
CALL(DeepNorm, DeepNorm(t(0), t(4), t(5), t(1), t(6), t(3), t(2), scratch, T(2), T(0.25), TILING(DeepNormTiling)))
CALL(LayerNormRstd, LayerNorm(t(0), f(4), f(5), t(1), t(2), t(3), 0.25f, scratch, {n[0], n[1], n[2]},
                              TILING(LayerNormSeparateTiling)))
CALL(Normalize, Normalize<T, T, false, NLCFG_NOBETA>(t(0), f(6), f(4), f(5), t(1), t(2), t(3), 0.25f, {n[0], n[1], n[2]}))
CALL(LayerNormGrad, LayerNormGrad(t(0), t(7), t(6), t(1), t(5), t(4), t(2), scratch, T(0.25), TILING(LayerNormGradTiling)))
CALL(LayerNormGradBeta, LayerNormGradBeta(t(0), t(2), t(1), t(6), scratch, TILING(LayerNormGradBetaTiling)))
// Two steps of 64 elements and one of 24.
CALL(Welford, for (uint32_t i = 0; i < 3; ++i) {
       WelfordUpdate<T, float, false, kCopiesRest>(f(2 + (i + 1) % 2), f(4 + (i + 1) % 2), f(2 + i % 2), f(4 + i % 2),
                                                   t(1)[64 * i], {1, 64, i < 2 ? 64u : 24u, 1.f / (i + 1)});
     }
     WelfordFinalize(f(0), f(6), f(3), f(5), scratch, {3, 64, 3, 24, 2, 40, 1.f / 64, 1.f / 152});
     WelfordFinalize(f(7), f(8), f(3), f(5), AS(int32_t, 9), {3, 64, 3, 24, 2, 40, 1.f / 64, 1.f / 152}))

CALL(AscendQuant, AscendQuant(AS(int8_t, 0), t(1), scratch, 30.f, 0.5f, n[0]))
CALL(QuantByChannel, AscendQuant(AS(int8_t, 0), t(1), scratch, t(2), t(3), n[1], n[1], n[0]);
     if (n[2]) AscendQuant(AS(int8_t, 4), t(1), t(2), T(1), n[1], n[0]);
     Duplicate(t(2), T(0), 64); Duplicate(t(3), T(0), 64))
#define DEQUANT(To, Scale) CALL_ON(AscendDequant_##To, To, \
     AscendDequant(t(0), AS(int32_t, 1), AS(Scale, 2), scratch, {n[0], n[1], n[2]}))
DEQUANT(half, uint64_t) DEQUANT(float, float) DEQUANT(bfloat16_t, bfloat16_t)
CALL_ON(other_dequants, float, AscendDequant(t(0), AS(int32_t, 1), 0.5f, DequantParams{1, 64, 32});
     auto scales = t(2); scales.SetSize(16); AscendDequant(t(3), AS(int32_t, 1), scales, 40))
#define ANTIQUANT(From, To) CALL_ON(AscendAntiQuant_##From##_##To, To,                      \
     auto src = AS(From, 1); src.SetSize(n[0] * n[1]);                                      \
     auto scale = t(2), offset = t(3); scale.SetSize(n[1]); offset.SetSize(n[1]);           \
     if (n[2]) AscendAntiQuant<From, T, true>(t(0), src, offset, scale, scratch, n[0], {n[1], 1, n[1], 1}); \
     else AscendAntiQuant<From, T, false>(t(0), src, offset, scale, scratch, n[0], {1, n[1], 1, n[1]});     \
     AscendAntiQuant<From, T, false>(t(4), src, T(3), T(0.5), n[0]))
ANTIQUANT(int8_t, half) ANTIQUANT(int8_t, bfloat16_t) ANTIQUANT(int4b_t, half)

#define TOP_K(kHasIndices, kMode) TopK<T, kHasIndices, kHasIndices, false, TopKMode::kMode>(            \
     t(0), AS(int32_t, 2), t(1), AS(int32_t, 3), AS(bool, 4), scratch, n[2], TILING(TopkTiling), \
     {int(n[0]), int(n[1]), 999}, n[3])
CALL(TopK, TOP_K(false, TOPK_NORMAL))
CALL(TopKOfLabels, TOP_K(true, TOPK_NORMAL))
CALL(TopKOfShortRows, TOP_K(false, TOPK_NSMALL))
CALL(Transpose, Transpose(t(0), t(1), scratch, TransposeType(n[0]), TILING(ConfusionTransposeTiling)))
#define TRANS_DATA(Packed)                                                                  \
  constexpr TransDataConfig kTo##Packed = {DataFormat::NCDHW, DataFormat::Packed};          \
  constexpr TransDataConfig kFrom##Packed = {DataFormat::Packed, DataFormat::NCDHW};        \
  CALL_ON(Packed, half, Layout layout = MakeLayout(MakeShape(2, 19, 2, 1, 3), MakeStride()); \
     TransDataParams<decltype(layout), decltype(layout)> layouts = {layout, layout};        \
     TransData<kTo##Packed>(t(0), t(1), scratch, layouts);                                  \
     if (n[0]) TransData<kFrom##Packed>(t(2), t(0), layouts))
TRANS_DATA(NDC1HWC0) TRANS_DATA(FRACTAL_Z_3D)
CALL(Pad, Pad(t(0), t(1), PadParams(n[0], n[1], 9), scratch, TILING(PadTiling)))
CALL(UnPad, UnPad(t(0), t(1), UnPadParams(0, n[0]), TILING(UnPadTiling)))
CALL(Select, auto src = t(1); src.SetSize(n[0] * n[1]);
     Select<T, uint8_t, false>(t(0), src, T(9), AS(uint8_t, 2), scratch, {n[0], n[1], n[2]});
     SelectWithBytesMask<T, bool, false>(t(3), T(9), src, AS(bool, 2), scratch, {n[0], n[1], n[2]}))
CALL(DropOut, DropOut(t(0), t(1), AS(uint8_t, 2), scratch, 0.5f, {n[0], n[1], n[2]}); Duplicate(t(2), T(0), 128))
// clang-format on
