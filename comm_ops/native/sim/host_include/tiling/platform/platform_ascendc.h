#pragma once

#include <cstdint>

#include "platform/platform_info.h"

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };

enum class SocVersion {
  ASCEND910,
  ASCEND910B,  // also reported for ascend910_93, as CANN does
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_55,
  ASCEND910_93 = 12,
  RESERVED_VERSION = 99999
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos* platform) : platform_(platform) {}

  uint32_t GetCoreNum() const { return platform_->GetCoreNum(); }
  uint32_t GetCoreNumAic() const { return platform_->cube_cores; }
  uint32_t GetCoreNumAiv() const { return platform_->vector_cores; }
  uint32_t GetCoreNumVector() const { return 0; }  // only 310P has such cores
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const;
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    return CalcTschNumBlocks(slices, cube_cores, vector_cores);
  }
  uint32_t GetLibApiWorkSpaceSize() const { return 16U << 20; }
  void GetCoreMemSize(const CoreMemType& type, uint64_t& size) const;
  SocVersion GetSocVersion() const;
  NpuArch GetCurNpuArch() const { return platform_->arch; }

 private:
  fe::PlatFormInfos* platform_;
};

class PlatformAscendCManager {
 public:
  static PlatformAscendC* GetInstance(const char* soc_version = nullptr);
};

}  // namespace platform_ascendc
