// AscendQuant, AscendDequant and AscendAntiQuant.
#pragma once

#include "sim/constants.h"
#include "sim/high_level/scratch.h"

namespace AscendC {

// Sizes that are known at compile time. Where they are set, they replace the arguments.
struct AscendQuantConfig {
  constexpr AscendQuantConfig(uint32_t count, uint32_t offsets, uint32_t scales, uint32_t scratch)
      : calcCount(count), offsetCount(offsets), scaleCount(scales), workLocalSize(scratch) {}

  uint32_t calcCount;
  uint32_t offsetCount;
  uint32_t scaleCount;
  uint32_t workLocalSize;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG = {0, 0, 0, 0};

// `m` rows of `n`, of which the first `calCount` are scaled.
struct DequantParams {
  uint32_t m;
  uint32_t n;
  uint32_t calCount;
};

struct AntiQuantShapeInfo {
  uint32_t offsetHeight = 0;
  uint32_t offsetWidth = 0;
  uint32_t scaleHeight = 0;
  uint32_t scaleWidth = 0;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// A scale or an offset: a tensor, or one value for all elements.
struct Coefficient {
  Coefficient() = default;
  template <class T>
  Coefficient(const AscendC::LocalTensor<T>& values)
      : tensor(values), size(values.GetSize()), shape(values.GetShapeInfo()) {}
  Coefficient(float value) : scalar(value) {}

  Local tensor;
  float scalar = 0;
  uint32_t size = 0;
  AscendC::ShapeInfo shape;
};

struct QuantCall {
  Call call;
  Scratch scratch;
  Local target;
  Local source;
  uint32_t count;
  Coefficient scale;
  Coefficient offset = {};
};

// A tensor of scales has `channels` values, which repeat along the source.
void quantize(const QuantCall& what, uint32_t channels, const AscendC::AscendQuantConfig& config);
void dequantize(const QuantCall& what, AscendC::DequantParams shape, AscendC::DeQuantMode mode);
// The source is `k` rows with a scale for each column, or transposed. It holds int4 unless int8.
void antiquantize(const QuantCall& what, uint32_t k, bool is_transposed,
                  const AscendC::AntiQuantShapeInfo& shape);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_SITE sim::Site site = sim::Site()

// `rest` are the parameters after the scratch buffer.
#define COMM_OPS_SIM_QUANT(rest, count, channels, scratch, ...)                             \
  template <class T, bool kReusesSource = false,                                            \
            const AscendQuantConfig& kConfig = ASCEND_QUANT_DEFAULT_CFG>                    \
  void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src,               \
                   __VA_ARGS__ COMM_OPS_SIM_LIST rest, COMM_OPS_SIM_SITE) {                 \
    COMM_OPS_SIM_REQUIRE(AscendQuant, T, sim::kHalfAndFloat);                               \
    sim::quantize(                                                                          \
        {{"AscendQuant", site}, scratch, dst, src, count, scale, sim::Coefficient(offset)}, \
        channels, kConfig);                                                                 \
  }

// `before` and `after` are the parameters on either side of the scratch buffer.
#define COMM_OPS_SIM_DEQUANT(before, after, count, shape, scratch, ...)                           \
  template <class T, class S, DeQuantMode kMode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>           \
  void AscendDequant(const LocalTensor<T>& dst, const LocalTensor<int32_t>& src, before,          \
                     __VA_ARGS__ COMM_OPS_SIM_LIST after COMM_OPS_SIM_SITE) {                     \
    static_assert(std::is_same_v<T, half> ? std::is_same_v<S, uint64_t>                           \
                                          : SupportType<T, float, bfloat16_t>() &&                \
                                                SupportType<S, float, bfloat16_t>(),              \
                  "AscendDequant gives half from uint64_t scales, and float or bfloat16_t from "  \
                  "scales of either type");                                                       \
    sim::dequantize({{"AscendDequant", site}, scratch, dst, src, count, sim::Coefficient(scale)}, \
                    shape, kMode);                                                                \
  }

#define COMM_OPS_SIM_ANTIQUANT(before, offset, scratch, ...)                               \
  template <class S, class T, bool kTransposed>                                            \
  void AscendAntiQuant(const LocalTensor<T>& dst, const LocalTensor<S>& src,               \
                       COMM_OPS_SIM_LIST before, __VA_ARGS__ uint32_t k,                   \
                       const AntiQuantShapeInfo& shape = {}, COMM_OPS_SIM_SITE) {          \
    static_assert(SupportType<S, int8_t, int4b_t>() && SupportType<T, half, bfloat16_t>(), \
                  "AscendAntiQuant turns int8_t or int4b_t into half or bfloat16_t");      \
    sim::antiquantize({{"AscendAntiQuant", site},                                          \
                       scratch,                                                            \
                       dst,                                                                \
                       src,                                                                \
                       src.GetSize(),                                                      \
                       sim::Coefficient(scale),                                            \
                       sim::Coefficient(offset)},                                          \
                      k, kTransposed, shape);                                              \
  }

// clang-format off
#define COMM_OPS_SIM_QUANT_CALLS(...)                                                             \
  COMM_OPS_SIM_QUANT((float scale, float offset, uint32_t count), count, 0, __VA_ARGS__)          \
  COMM_OPS_SIM_QUANT((float scale, float offset), src.GetSize(), 0, __VA_ARGS__)                  \
  COMM_OPS_SIM_QUANT((const LocalTensor<T>& scale, sim::Same<T> offset, uint32_t channels,        \
                      uint32_t count), count, channels, __VA_ARGS__)                              \
  COMM_OPS_SIM_QUANT((const LocalTensor<T>& scale, sim::Same<T> offset),                          \
                     src.GetSize(), scale.GetSize(), __VA_ARGS__)                                 \
  COMM_OPS_SIM_QUANT((const LocalTensor<T>& scale, const LocalTensor<T>& offset,                  \
                      uint32_t channels, uint32_t, uint32_t count), count, channels, __VA_ARGS__) \
  COMM_OPS_SIM_QUANT((const LocalTensor<T>& scale, const LocalTensor<T>& offset),                 \
                     src.GetSize(), scale.GetSize(), __VA_ARGS__)                                 \
  COMM_OPS_SIM_DEQUANT(const LocalTensor<S>& scale, (DequantParams shape,),                       \
                       shape.m * shape.n, shape, __VA_ARGS__)                                     \
  COMM_OPS_SIM_DEQUANT(S scale, (DequantParams shape,), shape.m * shape.n, shape, __VA_ARGS__)    \
  COMM_OPS_SIM_DEQUANT(const LocalTensor<S>& scale, (uint32_t count,),                            \
                       count, (DequantParams{0, scale.GetSize(), scale.GetSize()}), __VA_ARGS__)  \
  COMM_OPS_SIM_DEQUANT(const LocalTensor<S>& scale, (), src.GetSize(),                            \
                       (DequantParams{0, scale.GetSize(), scale.GetSize()}), __VA_ARGS__)         \
  COMM_OPS_SIM_ANTIQUANT((const LocalTensor<T>& offset, const LocalTensor<T>& scale),             \
                         offset, __VA_ARGS__)                                                     \
  COMM_OPS_SIM_ANTIQUANT((sim::Same<T> offset, sim::Same<T> scale), offset, __VA_ARGS__)
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_QUANT_CALLS)
COMM_OPS_SIM_ANTIQUANT((const LocalTensor<T>& scale), 0, scratch, const LocalTensor<uint8_t>& scratch,)
COMM_OPS_SIM_ANTIQUANT((sim::Same<T> scale), 0, scratch, const LocalTensor<uint8_t>& scratch,)
// clang-format on

#undef COMM_OPS_SIM_QUANT_CALLS
#undef COMM_OPS_SIM_ANTIQUANT
#undef COMM_OPS_SIM_DEQUANT
#undef COMM_OPS_SIM_QUANT
#undef COMM_OPS_SIM_SITE

}  // namespace AscendC
