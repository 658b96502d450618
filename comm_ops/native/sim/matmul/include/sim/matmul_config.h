// The template arguments of Matmul. A MatmulConfig mostly tunes speed, which is not simulated.
#pragma once

#include "sim/tensors.h"

enum class CubeFormat {
  ND,
  NZ,
  ZN,
  ZZ,
  NN,
  ND_ALIGN,
  SCALAR,
  VECTOR,
  COLUMN_MAJOR,
  ROW_MAJOR = ND
};
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class DecompressionMode {
  DECOMP_NONE,
  DECOMP_2bitTo8bit,
  DECOMP_3bitTo8bit,
  DECOMP_4bitTo8bit,
  DECOMP_16bitTo64bit,
  DECOMP_1bitTo8bit,
  DECOMP_1bitTo4bit,
  DECOMP_2bitTo4bit,
  DECOMP_3bitTo4bit,
};
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

enum IterateMode : uint8_t {
  ITERATE_MODE_NORMAL = 1,
  ITERATE_MODE_ALL = 2,
  ITERATE_MODE_BATCH = 4,
  ITERATE_MODE_N_BATCH = 8,
  ITERATE_MODE_DEFAULT = 255,
};

// Kernels fill these structures by position, so the fields are in CANN's order.
struct MatmulConfig {
  bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
  uint32_t basicM = 0, basicN = 0, basicK = 0;
  bool intrinsicsCheck = false;  // rows of 65536 elements or more are allowed
  bool isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
  uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0;
  uint32_t stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
  bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false;
  bool doIBShareNorm = false, doSpecialMDL = false, enableInit = true;
  BatchMode batchMode = BatchMode::NONE;
  bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true;
  bool enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
  uint8_t iterateMode = ITERATE_MODE_DEFAULT;
  bool enableReuse = true, enableUBReuse = false;
  bool enableL1CacheUB = false, intraBlockPartSum = false;
  IterateOrder iterateOrder = IterateOrder::UNDEF;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
  bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false;
  bool isPartialOutput = false, enableMixDualMaster = false, isA2B2Shared = false;
  bool isEnableChannelSplit = false, enableKdimReorderLoad = false, isCO1Shared = false;
  uint32_t sharedCO1BufferSize = 64 << 10;
  BatchOutMode bmmOutMode = SINGLE_BATCH;
  bool enableL1BankConflictOptimise = false, enableRelu = false;
  DecompressionMode decompMode = DecompressionMode::DECOMP_NONE;
};

// The arguments of GetMMConfig. Each copies its fields into the MatmulConfig.
#define COMM_OPS_SIM_SET(field) config.field = field

struct MatmulShapeParams {
  uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, basicM = 0, basicN = 0, basicK = 0;

  constexpr void apply_to(MatmulConfig& config) const {
    COMM_OPS_SIM_SET(singleCoreM), COMM_OPS_SIM_SET(singleCoreN), COMM_OPS_SIM_SET(singleCoreK);
    COMM_OPS_SIM_SET(basicM), COMM_OPS_SIM_SET(basicN), COMM_OPS_SIM_SET(basicK);
  }
};

struct MatmulQuantParams {
  bool isPerTensor = false, hasAntiQuantOffset = false;

  constexpr void apply_to(MatmulConfig& config) const {
    COMM_OPS_SIM_SET(isPerTensor), COMM_OPS_SIM_SET(hasAntiQuantOffset);
  }
};

struct MatmulBatchParams {
  bool isNBatch = false;
  BatchMode batchMode = BatchMode::NONE;
  bool isBiasBatch = true;
  BatchOutMode bmmOutMode = SINGLE_BATCH;

  constexpr void apply_to(MatmulConfig& config) const {
    COMM_OPS_SIM_SET(isNBatch), COMM_OPS_SIM_SET(batchMode);
    COMM_OPS_SIM_SET(isBiasBatch), COMM_OPS_SIM_SET(bmmOutMode);
  }
};

struct MatmulFuncParams {
  bool intrinsicsCheck = false, enVecND2NZ = false;
  bool enableDoubleCache = false, enableL1CacheUB = false;
  uint32_t doMTE2Preload = 0;
  IterateOrder iterateOrder = IterateOrder::ORDER_M;
  ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
  bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false;
  bool isEnableChannelSplit = false, enableKdimReorderLoad = false;
  bool enableL1BankConflictOptimise = false, enableRelu = false;
  DecompressionMode decompMode = DecompressionMode::DECOMP_NONE;

  constexpr void apply_to(MatmulConfig& config) const {
    COMM_OPS_SIM_SET(intrinsicsCheck), COMM_OPS_SIM_SET(enVecND2NZ);
    COMM_OPS_SIM_SET(enableDoubleCache), COMM_OPS_SIM_SET(enableL1CacheUB);
    COMM_OPS_SIM_SET(doMTE2Preload), COMM_OPS_SIM_SET(iterateOrder), COMM_OPS_SIM_SET(scheduleType);
    COMM_OPS_SIM_SET(enableReuse), COMM_OPS_SIM_SET(enableUBReuse);
    COMM_OPS_SIM_SET(isPartialOutput), COMM_OPS_SIM_SET(isA2B2Shared);
    COMM_OPS_SIM_SET(isEnableChannelSplit), COMM_OPS_SIM_SET(enableKdimReorderLoad);
    COMM_OPS_SIM_SET(enableL1BankConflictOptimise), COMM_OPS_SIM_SET(enableRelu);
    COMM_OPS_SIM_SET(decompMode);
  }
};

struct MatmulBiasParams {
  bool enableSetBias = true;

  constexpr void apply_to(MatmulConfig& config) const { COMM_OPS_SIM_SET(enableSetBias); }
};

constexpr MatmulConfig GetNormalConfig(bool intrinsicsCheck = false, bool isNBatch = false,
                                       bool enVecND2NZ = false,
                                       BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1,
                                       bool enableReuse = true,
                                       IterateOrder iterateOrder = IterateOrder::UNDEF,
                                       ScheduleType scheduleType = ScheduleType::INNER_PRODUCT,
                                       bool enUnitFlag = true, bool enableMixDualMaster = false,
                                       BatchOutMode bmmOutMode = SINGLE_BATCH) {
  MatmulConfig config;
  config.doNorm = config.enableUBReuse = true;
  COMM_OPS_SIM_SET(intrinsicsCheck), COMM_OPS_SIM_SET(isNBatch), COMM_OPS_SIM_SET(enVecND2NZ);
  COMM_OPS_SIM_SET(batchMode), COMM_OPS_SIM_SET(enableReuse), COMM_OPS_SIM_SET(iterateOrder);
  COMM_OPS_SIM_SET(scheduleType), COMM_OPS_SIM_SET(enUnitFlag);
  COMM_OPS_SIM_SET(enableMixDualMaster), COMM_OPS_SIM_SET(bmmOutMode);
  return config;
}

constexpr MatmulConfig GetMDLConfig(bool intrinsicsCheck = false, bool isNBatch = false,
                                    uint32_t doMTE2Preload = 0, bool enVecND2NZ = false,
                                    bool isPerTensor = false, bool hasAntiQuantOffset = false,
                                    bool enUnitFlag = false, bool enableReuse = true,
                                    bool enableUBReuse = true, bool enableL1CacheUB = false,
                                    bool enableMixDualMaster = false,
                                    bool enableKdimReorderLoad = false,
                                    bool enableL1BankConflictOptimise = false) {
  MatmulConfig config;
  config.doMultiDataLoad = true;
  COMM_OPS_SIM_SET(intrinsicsCheck), COMM_OPS_SIM_SET(isNBatch), COMM_OPS_SIM_SET(doMTE2Preload);
  COMM_OPS_SIM_SET(enVecND2NZ), COMM_OPS_SIM_SET(isPerTensor), COMM_OPS_SIM_SET(hasAntiQuantOffset);
  COMM_OPS_SIM_SET(enUnitFlag), COMM_OPS_SIM_SET(enableReuse), COMM_OPS_SIM_SET(enableUBReuse);
  COMM_OPS_SIM_SET(enableL1CacheUB), COMM_OPS_SIM_SET(enableMixDualMaster);
  COMM_OPS_SIM_SET(enableKdimReorderLoad), COMM_OPS_SIM_SET(enableL1BankConflictOptimise);
  return config;
}

constexpr MatmulConfig GetSpecialMDLConfig(bool intrinsicsCheck = false, bool isNBatch = false,
                                           uint32_t doMTE2Preload = 0, bool enVecND2NZ = false,
                                           bool isPerTensor = false,
                                           bool hasAntiQuantOffset = false) {
  MatmulConfig config = GetMDLConfig(intrinsicsCheck, isNBatch, doMTE2Preload, enVecND2NZ,
                                     isPerTensor, hasAntiQuantOffset);
  config.doMultiDataLoad = false;
  config.doSpecialMDL = true;
  return config;
}

constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK,
                                      bool intrinsicsCheck = false, bool isNBatch = false,
                                      BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1) {
  MatmulConfig config;
  config.doBasicBlock = config.enableUBReuse = true;
  config.enUnitFlag = false;
  COMM_OPS_SIM_SET(basicM), COMM_OPS_SIM_SET(basicN), COMM_OPS_SIM_SET(basicK);
  COMM_OPS_SIM_SET(intrinsicsCheck), COMM_OPS_SIM_SET(isNBatch), COMM_OPS_SIM_SET(batchMode);
  return config;
}

constexpr MatmulConfig GetIBShareNormConfig(bool intrinsicsCheck = false, bool isNBatch = false,
                                            bool enVecND2NZ = false,
                                            BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool enableDoubleCache = false,
                                            bool enUnitFlag = true) {
  MatmulConfig config = GetNormalConfig(intrinsicsCheck, isNBatch, enVecND2NZ, batchMode);
  config.doNorm = false;
  config.doIBShareNorm = true;
  COMM_OPS_SIM_SET(enableDoubleCache), COMM_OPS_SIM_SET(enUnitFlag);
  return config;
}

#undef COMM_OPS_SIM_SET

constexpr MatmulConfig CFG_NORM = GetNormalConfig();
constexpr MatmulConfig CFG_MDL = GetMDLConfig();
constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);
constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();

template <MatmulConfigMode kMode, class... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params) {
  COMM_OPS_CANN_REQUIRES(sizeof...(Params) > 0, "GetMMConfig needs at least one argument");
  constexpr MatmulConfig kByMode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
  MatmulConfig config = kByMode[static_cast<int>(kMode)];
  (params.apply_to(config), ...);
  return config;
}

namespace comm_ops::sim {

using MatmulCopyIn = void (*)(const AscendC::LocalTensor<int8_t>& l1, const void* gm, int row,
                              int column, int rows, int columns, uint64_t tiling, uint64_t data);
using MatmulCopyOut = void (*)(const void* gm, const AscendC::LocalTensor<int8_t>& l0c,
                               const void* params, uint64_t tiling, uint64_t data);

}  // namespace comm_ops::sim

namespace AscendC {

#ifndef COMM_OPS_AS_CANN
using ::CubeFormat;
using ::LayoutMode;
using ::MatmulConfig;
#endif

template <TPosition kPosition, CubeFormat kFormat, class Element, bool kTransposable = false,
          LayoutMode kLayout = LayoutMode::NONE, bool kShared = false,
          TPosition kSource = TPosition::GM>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = kPosition;
  static constexpr CubeFormat format = kFormat;
  static constexpr bool isTrans = kTransposable;
  static constexpr LayoutMode layout = kLayout;
  static constexpr bool ibShare = kShared;
  static constexpr TPosition srcPos = kSource;
};

template <sim::MatmulCopyOut kCopyOut = nullptr, sim::MatmulCopyIn kCopyA = nullptr,
          sim::MatmulCopyIn kCopyB = nullptr>
struct MatmulCallBackFunc {
  static constexpr sim::MatmulCopyOut DataCopyOutPtr = kCopyOut;
  static constexpr sim::MatmulCopyIn CopyA1Ptr = kCopyA, CopyB1Ptr = kCopyB;
};

// What a DataCopyOut callback is told of its tile.
struct DataCopyOutParams {
  DataCopyOutParams() = default;
  DataCopyOutParams(uint16_t strips, uint16_t blocks, uint16_t srcStride, uint32_t dstStride,
                    uint16_t columns, bool unitFlag, int row, int column)
      : cBurstNum(strips),
        burstLen(blocks),
        srcStride(srcStride),
        dstStride(dstStride),
        oriNSize(columns),
        enUnitFlag(unitFlag),
        curM(row),
        curN(column) {}

  uint8_t quantMode = 0;
  uint16_t cBurstNum = 0, burstLen = 0, srcStride = 0;
  uint32_t dstStride = 0;
  uint16_t oriNSize = 0;
  bool enUnitFlag = false;
  uint64_t quantScalar = 0;
  int curM = 0, curN = 0;
  uint64_t cbufWorkspaceAddr = 0;
};

// The type that the cube sums in.
template <class T>
struct GetMmDstType {
  using Type =
      std::conditional_t<std::is_same_v<T, int8_t> || std::is_same_v<T, int4b_t>, int32_t, float>;
};

template <class T>
using GetDstType = GetMmDstType<T>;

}  // namespace AscendC
