// RmsNorm, LayerNorm and its gradients, and the other normalisations. All compute in float.
#pragma once

#include "kernel_tiling/high_level_modes.h"
#include "kernel_tiling/high_level_tilings.h"
#include "sim/high_level/scratch.h"

namespace AscendC {

struct LayerNormConfig {
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
  bool isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM = {};

struct NormalizeConfig {
  ReducePattern reducePattern = ReducePattern::AR;
  int32_t aLength = -1;
  bool isNoBeta = false;
  bool isNoGamma = false;
  bool isOnlyOutput = false;
};
constexpr NormalizeConfig GetNormalizeConfig(bool isNoBeta, bool isNoGamma) {
  return {ReducePattern::AR, -1, isNoBeta, isNoGamma};
}
inline constexpr NormalizeConfig NLCFG_NORM = GetNormalizeConfig(false, false);
inline constexpr NormalizeConfig NLCFG_NOBETA = GetNormalizeConfig(true, false);
inline constexpr NormalizeConfig NLCFG_NOGAMMA = GetNormalizeConfig(false, true);
inline constexpr NormalizeConfig NLCFG_NOOPT = GetNormalizeConfig(true, true);

struct LayerNormPara {
  uint32_t aLength;
  uint32_t rLength;
  uint32_t rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

struct LayerNormGradShapeInfo {
  DataFormat dataFormat = DataFormat::ND;
};

struct WelfordUpdateConfig {
  constexpr WelfordUpdateConfig(bool copiesRest) : isInplace(copiesRest) {}
  bool isInplace;
};
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG = {false};

struct WelfordUpdateParam {
  uint32_t rnLength;
  uint32_t abLength;
  uint32_t abComputeLength;
  float nRec;
};

struct WelfordFinalizePara {
  uint32_t rnLength;
  uint32_t abLength;
  uint32_t headCount;
  uint32_t headCountLength;
  uint32_t tailCount;
  uint32_t tailCountLength;
  float abRec;
  float rRec;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Each call has only some of the tensors.
struct NormCall {
  Call call;
  Scratch scratch;
  float epsilon;
  bool reuses_source;
  Local target;
  Local source;
  Local gamma = {};
  Local beta = {};
  Local mean = {};
  Local variance = {};
  Local rstd = {};
};

void rms_norm(const NormCall& norm, const RmsNormTiling& tiling);
void layer_norm(const NormCall& norm, const LayerNormTiling& tiling);
void deep_norm(const NormCall& norm, const DeepNormTiling& tiling, const Local& branch,
               float alpha);
void batch_norm(const NormCall& norm, const BatchNormTiling& tiling);
void group_norm(const NormCall& norm, const GroupNormTiling& tiling);
// Without a tiling, the mean and the variance are inputs.
void normalize_rows(const NormCall& norm, const AscendC::LayerNormPara& shape,
                    const LayerNormSeparateTiling* tiling);
void layer_norm_gradient(const NormCall& norm, const LayerNormGradTiling& tiling,
                         const Local& gradient, const Local& normalized);
// `source` is the normalized input, and `gamma` and `beta` are the results.
void sum_parameter_gradients(const NormCall& norm, const LayerNormGradBetaTiling& tiling,
                             const Local& gradient);
void welford_update(const NormCall& norm, const Local& old_mean, const Local& old_variance,
                    const AscendC::WelfordUpdateParam& step, bool copies_rest);
// `source` has the counts, if there are any.
void welford_finalize(const NormCall& norm, const Local& means, const Local& variances,
                      const AscendC::WelfordFinalizePara& steps);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

#define COMM_OPS_SIM_TENSOR const LocalTensor<T>&
#define COMM_OPS_SIM_FLOATS const LocalTensor<float>&

// LayerNorm and two others take the same tensors.
#define COMM_OPS_SIM_NORM(Name, function, scratch, ...)                                          \
  template <class T, bool kReusesSource = false, bool kBasicBlock = false>                       \
  void Name(COMM_OPS_SIM_TENSOR dst, COMM_OPS_SIM_TENSOR mean, COMM_OPS_SIM_TENSOR variance,     \
            COMM_OPS_SIM_TENSOR src, COMM_OPS_SIM_TENSOR gamma, COMM_OPS_SIM_TENSOR beta,        \
            __VA_ARGS__ sim::Same<T> epsilon, COMM_OPS_LAX_CONST Name##Tiling& tiling,           \
            sim::Site site = sim::Site()) {                                                      \
    COMM_OPS_SIM_REQUIRE(Name, T, sim::kHalfAndFloat);                                           \
    sim::function(                                                                               \
        {{#Name, site}, scratch, epsilon, kReusesSource, dst, src, gamma, beta, mean, variance}, \
        tiling);                                                                                 \
  }

#define COMM_OPS_SIM_NORM_CALLS(scratch, ...)                                                      \
  COMM_OPS_SIM_NORM(LayerNorm, layer_norm, scratch, __VA_ARGS__)                                   \
  COMM_OPS_SIM_NORM(BatchNorm, batch_norm, scratch, __VA_ARGS__)                                   \
  COMM_OPS_SIM_NORM(GroupNorm, group_norm, scratch, __VA_ARGS__)                                   \
  template <class T, bool kBasicBlock = false>                                                     \
  void RmsNorm(COMM_OPS_SIM_TENSOR dst, COMM_OPS_SIM_TENSOR src, COMM_OPS_SIM_TENSOR gamma,        \
               __VA_ARGS__ sim::Same<T> epsilon, const RmsNormTiling& tiling,                      \
               sim::Site site = sim::Site()) {                                                     \
    COMM_OPS_SIM_REQUIRE(RmsNorm, T, sim::kHalfAndFloat);                                          \
    sim::rms_norm({{"RmsNorm", site}, scratch, epsilon, false, dst, src, gamma}, tiling);          \
  }                                                                                                \
  template <class T, bool kReusesSource = false, bool kBasicBlock = false>                         \
  void DeepNorm(COMM_OPS_SIM_TENSOR dst, COMM_OPS_SIM_TENSOR mean, COMM_OPS_SIM_TENSOR variance,   \
                COMM_OPS_SIM_TENSOR src, COMM_OPS_SIM_TENSOR branch, COMM_OPS_SIM_TENSOR beta,     \
                COMM_OPS_SIM_TENSOR gamma, __VA_ARGS__ sim::Same<T> alpha, sim::Same<T> epsilon,   \
                COMM_OPS_LAX_CONST DeepNormTiling& tiling, sim::Site site = sim::Site()) {         \
    COMM_OPS_SIM_REQUIRE(DeepNorm, T, sim::kHalfAndFloat);                                         \
    sim::deep_norm({{"DeepNorm", site},                                                            \
                    scratch,                                                                       \
                    epsilon,                                                                       \
                    kReusesSource,                                                                 \
                    dst,                                                                           \
                    src,                                                                           \
                    gamma,                                                                         \
                    beta,                                                                          \
                    mean,                                                                          \
                    variance},                                                                     \
                   tiling, branch, alpha);                                                         \
  }                                                                                                \
  template <class U, class T, bool kReusesSource = false,                                          \
            const LayerNormConfig& kConfig = LNCFG_NORM>                                           \
  void LayerNorm(COMM_OPS_SIM_TENSOR dst, COMM_OPS_SIM_FLOATS mean, COMM_OPS_SIM_FLOATS rstd,      \
                 COMM_OPS_SIM_TENSOR src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, \
                 float epsilon, __VA_ARGS__ const LayerNormPara& shape,                            \
                 const LayerNormSeparateTiling& tiling, sim::Site site = sim::Site()) {            \
    COMM_OPS_SIM_REQUIRE(LayerNorm, T, sim::kHalfAndFloat, sim::kTypes<bfloat16_t>);               \
    static_assert(!kConfig.isOnlyOutput && (kConfig.isOutputRstd || !sim::kIsA5),                  \
                  "LayerNorm always gives the mean and rstd");                                     \
    sim::normalize_rows({{"LayerNorm", site},                                                      \
                         scratch,                                                                  \
                         epsilon,                                                                  \
                         false,                                                                    \
                         dst,                                                                      \
                         src,                                                                      \
                         sim::unless(kConfig.isNoGamma, gamma),                                    \
                         sim::unless(kConfig.isNoBeta, beta),                                      \
                         mean,                                                                     \
                         {},                                                                       \
                         rstd},                                                                    \
                        shape, &tiling);                                                           \
  }                                                                                                \
  template <class U, class T, bool kReusesSource = false,                                          \
            const NormalizeConfig& kConfig = NLCFG_NORM>                                           \
  void Normalize(COMM_OPS_SIM_TENSOR dst, COMM_OPS_SIM_FLOATS rstd, COMM_OPS_SIM_FLOATS mean,      \
                 COMM_OPS_SIM_FLOATS variance, COMM_OPS_SIM_TENSOR src,                            \
                 const LocalTensor<U>& gamma, const LocalTensor<U>& beta,                          \
                 __VA_ARGS__ float epsilon, const NormalizePara& shape,                            \
                 sim::Site site = sim::Site()) {                                                   \
    COMM_OPS_SIM_REQUIRE(Normalize, T, sim::kHalfAndFloat, sim::kTypes<bfloat16_t>);               \
    static_assert(!kConfig.isOnlyOutput && kConfig.reducePattern == ReducePattern::AR,             \
                  "Normalize works on rows, and always gives rstd");                               \
    sim::normalize_rows({{"Normalize", site},                                                      \
                         scratch,                                                                  \
                         epsilon,                                                                  \
                         false,                                                                    \
                         dst,                                                                      \
                         src,                                                                      \
                         sim::unless(kConfig.isNoGamma, gamma),                                    \
                         sim::unless(kConfig.isNoBeta, beta),                                      \
                         mean,                                                                     \
                         variance,                                                                 \
                         rstd},                                                                    \
                        shape, nullptr);                                                           \
  }                                                                                                \
  template <class T, bool kReusesSource = false>                                                   \
  void LayerNormGrad(COMM_OPS_SIM_TENSOR dx, COMM_OPS_SIM_TENSOR normalized,                       \
                     COMM_OPS_SIM_TENSOR dy, COMM_OPS_SIM_TENSOR x, COMM_OPS_SIM_TENSOR variance,  \
                     COMM_OPS_SIM_TENSOR mean, COMM_OPS_SIM_TENSOR gamma,                          \
                     __VA_ARGS__ sim::Same<T> epsilon,                                             \
                     COMM_OPS_LAX_CONST LayerNormGradTiling& tiling,                               \
                     const LayerNormGradShapeInfo& form = {}, sim::Site site = sim::Site()) {      \
    COMM_OPS_SIM_REQUIRE(LayerNormGrad, T, sim::kHalfAndFloat);                                    \
    if (form.dataFormat != DataFormat::ND) {                                                       \
      sim::fail_core({"LayerNormGrad", site}, "invalid-argument", "LayerNormGrad takes ND data");  \
    }                                                                                              \
    sim::layer_norm_gradient({{"LayerNormGrad", site},                                             \
                              scratch,                                                             \
                              epsilon,                                                             \
                              kReusesSource,                                                       \
                              dx,                                                                  \
                              x,                                                                   \
                              gamma,                                                               \
                              {},                                                                  \
                              mean,                                                                \
                              variance},                                                           \
                             tiling, dy, normalized);                                              \
  }                                                                                                \
  template <class T, bool kReusesSource = false>                                                   \
  void LayerNormGradBeta(COMM_OPS_SIM_TENSOR dgamma, COMM_OPS_SIM_TENSOR dbeta,                    \
                         COMM_OPS_SIM_TENSOR normalized, COMM_OPS_SIM_TENSOR dy,                   \
                         __VA_ARGS__ const LayerNormGradBetaTiling& tiling,                        \
                         sim::Site site = sim::Site()) {                                           \
    COMM_OPS_SIM_REQUIRE(LayerNormGradBeta, T, sim::kHalfAndFloat);                                \
    sim::sum_parameter_gradients(                                                                  \
        {{"LayerNormGradBeta", site}, scratch, 0, kReusesSource, {}, normalized, dgamma, dbeta},   \
        tiling, dy);                                                                               \
  }                                                                                                \
  template <class T, class U, bool kReusesSource = false,                                          \
            const WelfordUpdateConfig& kConfig = WFUPDATE_DEFAULT_CFG>                             \
  void WelfordUpdate(const LocalTensor<U>& mean, const LocalTensor<U>& variance,                   \
                     const LocalTensor<U>& oldMean, const LocalTensor<U>& oldVariance,             \
                     COMM_OPS_SIM_TENSOR src, __VA_ARGS__ const WelfordUpdateParam& step,          \
                     sim::Site site = sim::Site()) {                                               \
    COMM_OPS_SIM_REQUIRE(WelfordUpdate, T, sim::kHalfAndFloat, sim::kTypes<bfloat16_t>);           \
    COMM_OPS_SIM_REQUIRE(WelfordUpdate, U, sim::kTypes<float>);                                    \
    sim::welford_update(                                                                           \
        {{"WelfordUpdate", site}, scratch, 0, kReusesSource, {}, src, {}, {}, mean, variance},     \
        oldMean, oldVariance, step, kConfig.isInplace);                                            \
  }                                                                                                \
  template <bool kReusesSource = false>                                                            \
  void WelfordFinalize(COMM_OPS_SIM_FLOATS mean, COMM_OPS_SIM_FLOATS variance,                     \
                       COMM_OPS_SIM_FLOATS means, COMM_OPS_SIM_FLOATS variances,                   \
                       __VA_ARGS__ COMM_OPS_LAX_CONST WelfordFinalizePara& steps,                  \
                       sim::Site site = sim::Site()) {                                             \
    sim::welford_finalize(                                                                         \
        {{"WelfordFinalize", site}, scratch, 0, false, {}, {}, {}, {}, mean, variance}, means,     \
        variances, steps);                                                                         \
  }                                                                                                \
  template <bool kReusesSource = false>                                                            \
  void WelfordFinalize(                                                                            \
      COMM_OPS_SIM_FLOATS mean, COMM_OPS_SIM_FLOATS variance, COMM_OPS_SIM_FLOATS means,           \
      COMM_OPS_SIM_FLOATS variances, const LocalTensor<int32_t>& counts,                           \
      __VA_ARGS__ COMM_OPS_LAX_CONST WelfordFinalizePara& steps, sim::Site site = sim::Site()) {   \
    sim::welford_finalize(                                                                         \
        {{"WelfordFinalize", site}, scratch, 0, false, {}, counts, {}, {}, mean, variance}, means, \
        variances, steps);                                                                         \
  }
COMM_OPS_SIM_WITH_AND_WITHOUT_SCRATCH(COMM_OPS_SIM_NORM_CALLS)

#undef COMM_OPS_SIM_NORM_CALLS
#undef COMM_OPS_SIM_NORM
#undef COMM_OPS_SIM_FLOATS
#undef COMM_OPS_SIM_TENSOR

}  // namespace AscendC
