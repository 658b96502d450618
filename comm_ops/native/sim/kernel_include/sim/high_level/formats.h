// TransData, and the layouts that tell it its shapes.
#pragma once

#include "kernel_tiling/format_conversion.h"
#include "sim/high_level/scratch.h"
#include "sim/traits.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

void convert_format(const Call& call, const Local& target, const Local& source,
                    const Scratch& scratch, const FormatConversion& conversion);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class Sizes, class Steps>
class Layout {
 public:
  constexpr Layout(const Sizes& sizes = {}, const Steps& steps = {})
      : sizes_(sizes), steps_(steps) {}
  constexpr const Sizes& GetShape() const { return sizes_; }
  constexpr const Steps& GetStride() const { return steps_; }

 private:
  Sizes sizes_;
  Steps steps_;
};

template <class... Size>
constexpr std::tuple<Size...> MakeShape(const Size&... sizes) {
  return {sizes...};
}

template <class... Step>
constexpr std::tuple<Step...> MakeStride(const Step&... steps) {
  return {steps...};
}

template <class Sizes, class Steps>
constexpr Layout<Sizes, Steps> MakeLayout(const Sizes& sizes, const Steps& steps) {
  return {sizes, steps};
}

struct TransDataConfig {
  DataFormat srcFormat;
  DataFormat dstFormat;
};

template <class From, class To>
struct TransDataParams {
  From srcLayout;
  To dstLayout;
};

#define COMM_OPS_SIM_TRANS_DATA(scratch, ...)                                                   \
  template <const TransDataConfig& kConfig, class T, class From, class To>                      \
  void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,                          \
                 __VA_ARGS__ const TransDataParams<From, To>& layouts,                          \
                 sim::Site site = sim::Site()) {                                                \
    COMM_OPS_SIM_REQUIRE(TransData, T, sim::kTypes<half, bfloat16_t, int16_t, uint16_t>);       \
    constexpr bool kPacks = kConfig.srcFormat == DataFormat::NCDHW;                             \
    constexpr DataFormat kPacked = kPacks ? kConfig.dstFormat : kConfig.srcFormat;              \
    static_assert((kPacks || kConfig.dstFormat == DataFormat::NCDHW) &&                         \
                      (kPacked == DataFormat::NDC1HWC0 || kPacked == DataFormat::FRACTAL_Z_3D), \
                  "TransData converts between NCDHW and NDC1HWC0 or FRACTAL_Z_3D");             \
    const auto [n, c, d, h, w] =                                                                \
        std::get<!kPacks>(std::tie(layouts.srcLayout, layouts.dstLayout)).GetShape();           \
    sim::convert_format({"TransData", site}, dst, src, scratch,                                 \
                        {uint32_t(n), uint32_t(c), uint32_t(d), uint32_t(h * w), kPacks,        \
                         kPacked == DataFormat::FRACTAL_Z_3D});                                 \
  }
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_TRANS_DATA)
#undef COMM_OPS_SIM_TRANS_DATA

}  // namespace AscendC
