// Tilings that are constants of the kernel.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "sim/matmul_config.h"

// A field of -1 is left to the TCubeTiling that the Matmul gets at run time.
struct MatmulApiStaticTiling {
#define COMM_OPS_MEMBER(name) int32_t name = -1;
  COMM_OPS_CUBE_TILING_FIELDS(COMM_OPS_MEMBER)
#undef COMM_OPS_MEMBER
  MatmulConfig cfg = CFG_NORM;
};

namespace comm_ops::sim {

constexpr bool is_whole_tiling(const MatmulConfig&) { return false; }
constexpr bool is_whole_tiling(const MatmulApiStaticTiling& tiling) {
  return tiling.singleCoreM != -1 && tiling.singleCoreN != -1 && tiling.singleCoreK != -1;
}

inline TCubeTiling with_constants(const TCubeTiling* given, const MatmulApiStaticTiling& constant) {
  TCubeTiling tiling = given != nullptr ? *given : TCubeTiling();
#define COMM_OPS_OVERRIDE(name) \
  if (constant.name != -1) tiling.name = constant.name;
  COMM_OPS_CUBE_TILING_FIELDS(COMM_OPS_OVERRIDE)
#undef COMM_OPS_OVERRIDE
  return tiling;
}

}  // namespace comm_ops::sim

namespace AscendC {

constexpr const MatmulConfig& ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr const MatmulConfig& ToMatmulConfig(const MatmulApiStaticTiling& tiling) {
  return tiling.cfg;
}

// It keeps one block of A and of B in L1, which is valid, though not what CANN would choose.
template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t /*l1*/ = 0) {
  MatmulApiStaticTiling tiling;
  tiling.cfg = config;
  if (config.basicM == 0 || config.basicN == 0 || config.basicK == 0) return tiling;
  tiling.baseM = config.basicM;
  tiling.baseN = config.basicN;
  tiling.baseK = config.basicK;
  tiling.dbL0A = tiling.dbL0B = 1;
  tiling.isBias = config.enableSetBias;
  if (config.singleCoreM == 0 || config.singleCoreN == 0 || config.singleCoreK == 0) return tiling;
  tiling.M = tiling.singleCoreM = config.singleCoreM;
  tiling.N = tiling.singleCoreN = config.singleCoreN;
  tiling.Ka = tiling.Kb = tiling.singleCoreK = config.singleCoreK;
  tiling.stepM = tiling.stepN = tiling.stepKa = tiling.stepKb = 1;
  tiling.depthA1 = tiling.depthB1 = tiling.dbL0C = 1;
  tiling.iterateOrder = 0;
  return tiling;
}

}  // namespace AscendC
