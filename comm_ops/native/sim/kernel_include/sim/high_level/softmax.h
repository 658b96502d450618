// SoftMax and its kin, along the rows of a matrix. Each row's sum and maximum fill a block.
#pragma once

#include "kernel_tiling/softmax_rounds.h"
#include "sim/high_level/scratch.h"

namespace AscendC {

// CANN's SoftMax declares these, and other kernels borrow them.
constexpr uint32_t FLOAT_NUM_PER_BLK = 8;
constexpr uint32_t HALF_NUM_PER_BLK = 16;
constexpr uint32_t HALF_REPEAT_STRIDE = 4;
constexpr uint8_t SOFTMAX_BASIC_TILE_NUM = 8;

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
  constexpr SoftmaxConfig(bool checksTiling, uint32_t rows = 0, uint32_t length = 0,
                          SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL)
      : isCheckTiling(checksTiling), oriSrcM(rows), oriSrcK(length), mode(mode) {}

  bool isCheckTiling;
  uint32_t oriSrcM;
  uint32_t oriSrcK;
  SoftmaxMode mode;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG = {true};

// The sizes with and without padding. If they are left out, the source's ShapeInfo has them.
struct SoftMaxShapeInfo {
  uint32_t srcM = 0;
  uint32_t srcK = 0;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
};

struct SoftMaxParams {
  uint32_t srcM = 0;
  uint32_t srcK = 0;
  uint32_t oriSrcM = 0;
  uint32_t oriSrcK = 0;
  uint32_t loopCnt = 1;
  uint32_t splitMeanCnt = 8;
  float alpha = 0.9375;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

enum class SoftmaxKind : uint8_t {
  kPlain,
  kLog,
  kSimple,
  kFlash,
  kFlashV2,
  kFlashV3,
  kGradient,
  kGradientFront,
};

struct SoftmaxPlan {
  SoftmaxKind kind;
  SoftMaxTiling tiling;
  AscendC::SoftMaxShapeInfo shape;
  AscendC::ShapeInfo source_shape;
  AscendC::SoftmaxConfig config;
  bool is_nz;
  bool is_update = false;
  bool reuses_source = false;
  AscendC::SoftMaxParams shift = {};
};

// Each kind has only some of them.
struct SoftmaxTensors {
  Local target;
  Local source;
  Local sum = {};
  Local max = {};
  Local old_sum = {};
  Local old_max = {};
  Local rescale = {};  // for what the earlier columns gave
  Local own_max = {};  // of these columns alone
  Local mean = {};
  Local old_mean = {};
  Local gradient = {};
};

void apply_softmax(const Call& call, const SoftmaxPlan& plan, const SoftmaxTensors& tensors,
                   const Scratch& scratch);
// Fills the rows whose maximum has the bits `marker`, and tells whether there was one.
bool replace_marked_rows(const Call& call, const Local& result, const Local& max, uint32_t marker,
                         float value, const AscendC::SoftMaxShapeInfo& shape, bool is_nz,
                         bool is_unspread);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

// T is half or float, and S, the type of the sums, is T or float.
#define COMM_OPS_SIM_SOFTMAX(Name, kind, scratch, tensors, ...)                                \
  COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                           \
  sim::apply_softmax({#Name, site},                                                            \
                     {sim::SoftmaxKind::kind, tiling, shape, src.GetShapeInfo(), __VA_ARGS__}, \
                     {COMM_OPS_SIM_LIST tensors}, scratch)
#define COMM_OPS_SIM_SHAPE const SoftMaxShapeInfo &shape = {}, sim::Site site = sim::Site()
#define COMM_OPS_SIM_CONFIG const SoftmaxConfig& kConfig = SOFTMAX_DEFAULT_CFG

// Defines every call once with its scratch parameter, and once without.
#define COMM_OPS_SIM_SOFTMAX_CALLS(scratch, ...)                                                  \
  template <class T, bool kReusesSource = false, bool kBasicBlock = false, COMM_OPS_SIM_CONFIG>   \
  void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src,                              \
               __VA_ARGS__ const SoftMaxTiling& tiling, COMM_OPS_SIM_SHAPE) {                     \
    COMM_OPS_SIM_SOFTMAX(SoftMax, kPlain, scratch, (dst, src), kConfig, false, false,             \
                         kReusesSource);                                                          \
  }                                                                                               \
  template <class T, bool kReusesSource = false, bool kBasicBlock = false, bool kNz = false,      \
            COMM_OPS_SIM_CONFIG, class S>                                                         \
  void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,   \
               const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling& tiling,                \
               COMM_OPS_SIM_SHAPE) {                                                              \
    COMM_OPS_SIM_SOFTMAX(SoftMax, kPlain, scratch, (dst, src, sum, max), kConfig, kNz);           \
  }                                                                                               \
  template <class T, bool kReusesSource = false, bool kBasicBlock = false, bool kNz = false,      \
            COMM_OPS_SIM_CONFIG, class S>                                                         \
  void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum,                        \
                     const LocalTensor<S>& max, const LocalTensor<T>& src,                        \
                     __VA_ARGS__ const SoftMaxTiling& tiling, COMM_OPS_SIM_SHAPE) {               \
    COMM_OPS_SIM_SOFTMAX(SimpleSoftMax, kSimple, scratch, (dst, src, {}, {}, sum, max), kConfig,  \
                         kNz);                                                                    \
  }                                                                                               \
  template <class T, bool kReusesSource = false, bool kBasicBlock = false, class S>               \
  void SoftmaxFlash(const LocalTensor<T>& dst, const LocalTensor<S>& sum,                         \
                    const LocalTensor<S>& max, const LocalTensor<T>& src,                         \
                    const LocalTensor<T>& expMax, const LocalTensor<S>& inSum,                    \
                    const LocalTensor<S>& inMax, __VA_ARGS__ const SoftMaxTiling& tiling,         \
                    bool isUpdate = false, COMM_OPS_SIM_SHAPE) {                                  \
    COMM_OPS_SIM_SOFTMAX(SoftmaxFlash, kFlash, scratch,                                           \
                         (dst, src, sum, max, inSum, inMax, expMax), true, false, isUpdate);      \
  }                                                                                               \
  template <class T, bool kUpdates = false, bool kReusesSource = false, bool kBasicBlock = false, \
            bool kNz = false, COMM_OPS_SIM_CONFIG, class S>                                       \
  void SoftmaxFlashV2(                                                                            \
      const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,            \
      const LocalTensor<T>& src, const LocalTensor<T>& expMax, const LocalTensor<S>& inSum,       \
      const LocalTensor<S>& inMax, __VA_ARGS__ const SoftMaxTiling& tiling, COMM_OPS_SIM_SHAPE) { \
    COMM_OPS_SIM_SOFTMAX(SoftmaxFlashV2, kFlashV2, scratch,                                       \
                         (dst, src, sum, max, inSum, inMax, expMax), kConfig, kNz, kUpdates);     \
  }                                                                                               \
  template <class T, bool kUpdates = false, bool kReusesSource = false, bool kBasicBlock = false, \
            bool kNz = false, COMM_OPS_SIM_CONFIG>                                                \
  void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<T>& ownMax,                    \
                      const LocalTensor<T>& sum, const LocalTensor<T>& max,                       \
                      const LocalTensor<T>& src, const LocalTensor<T>& expMax,                    \
                      const LocalTensor<T>& inSum, const LocalTensor<T>& inMax,                   \
                      __VA_ARGS__ const SoftMaxTiling& tiling, COMM_OPS_SIM_SHAPE) {              \
    static_assert(kConfig.mode == SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC && !kNz,                \
                  "this SoftmaxFlashV2 needs SOFTMAX_OUTPUT_WITHOUT_BRC and ND data");            \
    COMM_OPS_SIM_SOFTMAX(SoftmaxFlashV2, kFlashV2, scratch,                                       \
                         (dst, src, sum, max, inSum, inMax, expMax, ownMax),                      \
                         {false, 0, 0, kConfig.mode}, false, kUpdates);                           \
  }                                                                                               \
  template <class T, class S, bool kUpdates = false, bool kReusesSource = false,                  \
            bool kBasicBlock = false, bool kNz = false, COMM_OPS_SIM_CONFIG>                      \
  void SoftmaxFlashV3(const LocalTensor<T>& dst, const LocalTensor<S>& mean,                      \
                      const LocalTensor<S>& sum, const LocalTensor<S>& max,                       \
                      const LocalTensor<T>& src, const LocalTensor<T>& expMax,                    \
                      const LocalTensor<S>& inMean, const LocalTensor<S>& inSum,                  \
                      const LocalTensor<S>& inMax, __VA_ARGS__ const SoftMaxTiling& tiling,       \
                      const SoftMaxParams& params, sim::Site site = sim::Site()) {                \
    static_assert(std::is_same_v<T, half> && std::is_same_v<S, float>,                            \
                  "SoftmaxFlashV3 takes halves, with sums in float");                             \
    const SoftMaxShapeInfo shape = {params.srcM, params.srcK, params.oriSrcM, params.oriSrcK};    \
    COMM_OPS_SIM_SOFTMAX(SoftmaxFlashV3, kFlashV3, scratch,                                       \
                         (dst, src, sum, max, inSum, inMax, expMax, {}, mean, inMean), false,     \
                         false, kUpdates, false, params);                                         \
  }                                                                                               \
  template <class T, bool kReusesSource = false, bool kNz = false>                                \
  void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad,                         \
                   const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling& tiling,            \
                   bool isFront = false, COMM_OPS_SIM_SHAPE) {                                    \
    COMM_OPS_SIM_REQUIRE(SoftmaxGrad, T, sim::kHalfAndFloat);                                     \
    const auto kind = isFront ? sim::SoftmaxKind::kGradientFront : sim::SoftmaxKind::kGradient;   \
    sim::SoftmaxTensors tensors = {dst, src};                                                     \
    tensors.gradient = grad;                                                                      \
    sim::apply_softmax({"SoftmaxGrad", site},                                                     \
                       {kind, tiling, shape, src.GetShapeInfo(), true, kNz}, tensors, scratch);   \
  }                                                                                               \
  template <class T, bool kBasicBlock = false, bool kNz = false>                                  \
  void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,                    \
                        const LocalTensor<T>& src, __VA_ARGS__ const SoftMaxTiling& tiling,       \
                        COMM_OPS_SIM_SHAPE) {                                                     \
    COMM_OPS_SIM_SOFTMAX(SoftmaxGradFront, kGradientFront, scratch,                               \
                         (dst, src, {}, {}, {}, {}, {}, {}, {}, {}, grad), true, kNz);            \
  }
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_SOFTMAX_CALLS)

// The logarithm is to base 10. As in CANN, the rounds are planned afresh, whatever the tiling says.
template <class T, bool kReusesSource = false, bool kNz = false>
void LogSoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& sum, const LocalTensor<T>& max,
                const LocalTensor<T>& src, const LocalTensor<uint8_t>& scratch,
                const LogSoftMaxTiling&, COMM_OPS_SIM_SHAPE) {
  const SoftMaxTiling tiling;
  COMM_OPS_SIM_SOFTMAX(LogSoftMax, kLog, scratch, (dst, src, sum, max), true, kNz);
}

#undef COMM_OPS_SIM_SOFTMAX_CALLS
#undef COMM_OPS_SIM_CONFIG
#undef COMM_OPS_SIM_SHAPE
#undef COMM_OPS_SIM_SOFTMAX

template <class T, class S, bool kNz = false, uint8_t kUnspread = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<S>& max, uint32_t marker,
                      sim::Same<T> value, const SoftMaxShapeInfo& shape,
                      sim::Site site = sim::Site()) {
  COMM_OPS_SIM_REQUIRE(AdjustSoftMaxRes, T, sim::kHalfAndFloat);
  return sim::replace_marked_rows({"AdjustSoftMaxRes", site}, result, max, marker, value, shape,
                                  kNz, kUnspread != 0 && !kNz);
}

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t typeSize,
                                                 uint32_t sumSize, uint32_t scratchBytes,
                                                 bool /*isUpdate*/ = false, bool isBasic = false,
                                                 bool isNz = false, bool isUnspread = false) {
  namespace softmax = comm_ops::softmax;
  const uint32_t rows = shape.srcM, length = shape.srcK, width = ONE_BLK_SIZE / sumSize;
  isBasic = isBasic && !isNz && softmax::is_basic_block(rows, length);
  const uint32_t floats =
      isNz ? 48 + length : softmax::flash_floats(length, width, typeSize == 2, isBasic);
  uint32_t fitting = scratchBytes / sizeof(float) / floats;
  if (isBasic) fitting = softmax::even_rounds(fitting < rows ? fitting : rows, rows, length);
  const uint32_t unit = isUnspread && typeSize == 2 ? 16 : 8;
  return softmax::in_rounds(rows, length, width, softmax::rows_at_once(fitting, rows, unit));
}

}  // namespace AscendC
