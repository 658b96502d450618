// The template arguments of Matmul. A MatmulConfig mostly tunes speed, which is not simulated.
#pragma once

#include "sim/language.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };

struct MatmulConfig {
  bool intrinsicsCheck = false;  // rows of 65536 elements or more are allowed
  bool doMultiDataLoad = false;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  bool enUnitFlag = true;
  bool enableSetBias = true;
};

constexpr MatmulConfig GetNormalConfig(bool intrinsicsLimit = false, bool /*batchLoop*/ = false,
                                       bool /*isVecND2NZ*/ = false,
                                       BatchMode = BatchMode::BATCH_LESS_THAN_L1,
                                       bool /*isMsgReuse*/ = true,
                                       IterateOrder order = IterateOrder::UNDEF) {
  return {intrinsicsLimit, false, order};
}

constexpr MatmulConfig GetMDLConfig(bool intrinsicsLimit = false, bool /*batchLoop*/ = false,
                                    uint32_t /*doMTE2Preload*/ = 0, bool /*isVecND2NZ*/ = false,
                                    bool /*isPerTensor*/ = false,
                                    bool /*hasAntiQuantOffset*/ = false, bool enUnitFlag = false) {
  return {intrinsicsLimit, true, IterateOrder::UNDEF, enUnitFlag};
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();

namespace AscendC {

using ::CubeFormat;
using ::LayoutMode;
using ::MatmulConfig;

template <TPosition kPosition, CubeFormat kFormat, class Element, bool kTransposable = false,
          LayoutMode kLayout = LayoutMode::NONE, bool kShared = false>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = kPosition;
  static constexpr CubeFormat format = kFormat;
  static constexpr bool isTrans = kTransposable;
  static constexpr LayoutMode layout = kLayout;
  static constexpr bool ibShare = kShared;
};

}  // namespace AscendC
