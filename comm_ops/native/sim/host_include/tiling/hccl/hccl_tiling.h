// Fills in the tiling that the kernel's Hccl object reads. Calls return 0, or 1 with a logged
// cause.
#pragma once

#include <cstdint>
#include <string>

#include "kernel_tiling/kernel_tiling.h"
#include "register/tilingdata_base.h"

// The older form, which an operator fills in itself, for a kernel that calls Init with no tiling.
namespace optiling {

BEGIN_TILING_DATA_DEF(Mc2ServerCfg)
TILING_DATA_FIELD_DEF(uint32_t, version)
TILING_DATA_FIELD_DEF(uint8_t, debugMode)
TILING_DATA_FIELD_DEF(uint8_t, sendArgIndex)
TILING_DATA_FIELD_DEF(uint8_t, recvArgIndex)
TILING_DATA_FIELD_DEF(uint8_t, commOutArgIndex)
TILING_DATA_FIELD_DEF_ARR(uint8_t, 8, reserved)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(Mc2HcommCfg)
TILING_DATA_FIELD_DEF(uint8_t, skipLocalRankCopy)
TILING_DATA_FIELD_DEF(uint8_t, skipBufferWindowCopy)
TILING_DATA_FIELD_DEF(uint8_t, stepSize)
TILING_DATA_FIELD_DEF_ARR(char, 13, reserved)
TILING_DATA_FIELD_DEF_ARR(char, 128, groupName)
TILING_DATA_FIELD_DEF_ARR(char, 128, algConfig)
TILING_DATA_FIELD_DEF(uint32_t, opType)
TILING_DATA_FIELD_DEF(uint32_t, reduceType)
END_TILING_DATA_DEF

}  // namespace optiling

namespace AscendC {

class Mc2CcTilingConfig {
 public:
  explicit Mc2CcTilingConfig(const std::string& groupName, uint32_t opType,
                             const std::string& algConfig, uint32_t reduceType = 0,
                             uint8_t dstDataType = 0, uint8_t srcDataType = 0,
                             uint8_t commEngine = 0);

  uint32_t GetTiling(::Mc2InitTiling& tiling);
  uint32_t GetTiling(::Mc2CcTiling& tiling);

  uint32_t SetOpType(uint32_t opType);
  uint32_t SetGroupName(const std::string& groupName);
  uint32_t SetAlgConfig(const std::string& algConfig);
  uint32_t SetReduceType(uint32_t reduceType, uint8_t dstDataType = 0, uint8_t srcDataType = 0);
  uint32_t SetStepSize(uint8_t size) { return Set(task_.stepSize, size); }
  uint32_t SetSkipLocalRankCopy(uint8_t skip) { return Set(task_.skipLocalRankCopy, skip); }
  uint32_t SetSkipBufferWindowCopy(uint8_t skip) { return Set(task_.skipBufferWindowCopy, skip); }
  uint32_t SetCommEngine(uint8_t engine) { return Set(task_.commEngine, engine); }
  uint32_t SetDebugMode(uint8_t mode) { return Set(common_.debugMode, mode); }
  uint32_t SetQueueNum(uint16_t count) { return Set(common_.queueNum, count); }
  uint32_t SetCommBlockNum(uint16_t count) { return Set(common_.commBlockNum, count); }

 private:
  template <typename T>
  static uint32_t Set(T& field, T value) {
    field = value;
    return 0;
  }

  std::string group_name_;
  std::string algorithm_;
  ::Mc2InitTiling common_{};
  ::Mc2CcTiling task_{};
  ::Mc2InitTiling* filled_ = nullptr;
};

}  // namespace AscendC
