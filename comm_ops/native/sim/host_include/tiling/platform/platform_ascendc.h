#pragma once

#include "comm_ops_host/standard_library.h"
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
  AS31XM1,
  ASCEND031,
  ASCEND035,
  ASCEND310,
  ASCEND610,
  ASCEND610Lite,
  ASCEND910_93,
  BS9SX1A,
  BS9SX2A,
  HI3796CV300CS,
  HI3796CV300ES,
  MC61AM21A,
  MC62,
  SD3403,
  KIRINX90,
  KIRIN9030,
  MC32DM11A,
  ASCEND350,
  MC62CM12A = MC62,
  RESERVED_VERSION = 99999
};

enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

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
  void GetCoreMemBw(const CoreMemType& type, uint64_t& rate) const {
    platform_->GetLocalMemBw(static_cast<fe::LocalMemType>(type), rate);
  }
  // From now on, this object reports so much less UB.
  void ReserveLocalMemory(ReservedSize size) {
    reserved_ub_bytes_ = 8192U << static_cast<int>(size);
  }
  uint32_t GetResCubeGroupWorkSpaceSize() const { return 1U << 20; }
  uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1U << 20; }
  // A2 and A3 have no vector registers.
  uint32_t GetVecRegLen() const { return platform_->arch == NpuArch::DAV_3510 ? 256 : 0; }
  SocVersion GetSocVersion() const;
  NpuArch GetCurNpuArch() const { return platform_->arch; }

 private:
  fe::PlatFormInfos* platform_;
  uint32_t reserved_ub_bytes_ = 0;
};

class PlatformAscendCManager {
 public:
  static PlatformAscendC* GetInstance(const char* soc_version = nullptr);
};

}  // namespace platform_ascendc
