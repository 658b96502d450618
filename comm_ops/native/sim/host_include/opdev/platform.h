// The simulated chip, as op_api code asks about it.
#pragma once

#include "comm_ops_host/registry.h"
#include "graph/types.h"
#include "platform/platform_info.h"

namespace op {

enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND910_93,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910E,
  ASCEND310,
  ASCEND310P,
  ASCEND310B,
  ASCEND310C,
  ASCEND610LITE,
  KIRINX90,
  KIRIN9030,
  ASCEND350,
  RESERVED_VERSION = 99999
};

ge::AscendString ToString(SocVersion version);

class PlatformInfo {
 public:
  explicit PlatformInfo(const fe::PlatFormInfos& chip) : chip_(chip) {}
  SocVersion GetSocVersion() const {
    if (chip_.arch == NpuArch::DAV_3510) return SocVersion::ASCEND950;
    return chip_.family == "ascend910_93" ? SocVersion::ASCEND910_93 : SocVersion::ASCEND910B;
  }
  NpuArch GetCurNpuArch() const { return chip_.arch; }
  std::string GetSocLongVersion() const { return chip_.model; }
  uint32_t GetCubeCoreNum() const { return chip_.cube_cores; }
  uint32_t GetVectorCoreNum() const { return chip_.vector_cores; }
  int64_t GetBlockSize() const { return 32; }
  bool Valid() const { return true; }

 private:
  fe::PlatFormInfos chip_;
};

__attribute__((visibility("hidden"))) inline const PlatformInfo GetCurrentPlatformInfo() {
  return PlatformInfo(comm_ops::host::ChipOf(comm_ops::host::LibraryRegistry()));
}

}  // namespace op
