#include "tiling/hccl/hccl_tiling.h"

#include "hccl/hccl_types.h"
#include "log/log.h"

namespace AscendC {
namespace {

constexpr uint32_t kInitTilingVersion = 100;
constexpr uint32_t kFailure = 1;

uint32_t Refuse(const std::string& cause) {
  COMM_OPS_LOG(kError, "Mc2CcTilingConfig: %s", cause.c_str());
  return kFailure;
}

}  // namespace

Mc2CcTilingConfig::Mc2CcTilingConfig(const std::string& groupName, uint32_t opType,
                                     const std::string& algConfig, uint32_t reduceType,
                                     uint8_t dstDataType, uint8_t srcDataType, uint8_t commEngine) {
  common_.version = kInitTilingVersion;
  task_.version = 1;
  SetGroupName(groupName);
  SetOpType(opType);
  SetAlgConfig(algConfig);
  SetReduceType(reduceType, dstDataType, srcDataType);
  SetCommEngine(commEngine);
}

uint32_t Mc2CcTilingConfig::SetOpType(uint32_t opType) { return Set(task_.opType, opType); }

uint32_t Mc2CcTilingConfig::SetGroupName(const std::string& groupName) {
  group_name_ = groupName;
  return 0;
}

uint32_t Mc2CcTilingConfig::SetAlgConfig(const std::string& algConfig) {
  algorithm_ = algConfig;
  return 0;
}

uint32_t Mc2CcTilingConfig::SetReduceType(uint32_t reduceType, uint8_t dstDataType,
                                          uint8_t srcDataType) {
  task_.dstDataType = dstDataType;
  task_.srcDataType = srcDataType;
  return Set(task_.reduceType, reduceType);
}

uint32_t Mc2CcTilingConfig::GetTiling(::Mc2InitTiling& tiling) {
  tiling = common_;
  filled_ = &tiling;
  return 0;
}

uint32_t Mc2CcTilingConfig::GetTiling(::Mc2CcTiling& tiling) {
  if (filled_ == nullptr) return Refuse("call GetTiling for the Mc2InitTiling first");
  if (strcpy_s(task_.groupName, sizeof task_.groupName, group_name_.c_str()) != EOK) {
    return Refuse("the group's name is longer than 127 bytes");
  }
  if (strcpy_s(task_.algConfig, sizeof task_.algConfig, algorithm_.c_str()) != EOK) {
    return Refuse("algConfig is longer than 127 bytes");
  }
  if (task_.opType == 0 || task_.opType >= HCCL_CMD_ALL) {
    return Refuse("opType " + std::to_string(task_.opType) + " names no collective");
  }
  if (task_.reduceType >= HCCL_REDUCE_RESERVED) {
    return Refuse("reduceType " + std::to_string(task_.reduceType) + " names no reduction");
  }
  if (filled_->mc2HcommCnt == std::size(filled_->offset)) {
    return Refuse("an operator has at most 8 Mc2CcTiling");
  }
  const ptrdiff_t offset = reinterpret_cast<char*>(&tiling) - reinterpret_cast<char*>(filled_);
  if (offset <= 0) return Refuse("the Mc2InitTiling must come first in the tiling data");
  filled_->offset[filled_->mc2HcommCnt++] = static_cast<uint32_t>(offset);
  tiling = task_;
  return 0;
}

}  // namespace AscendC
