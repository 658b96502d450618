// The simulated chip, as CANN's platform files describe it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "platform/soc_spec.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
 public:
  bool GetPlatformResWithLock(const std::string& label, const std::string& key,
                              std::string& value) const;
  bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value) const {
    return GetPlatformResWithLock(label, key, value);
  }
  // All keys of one label.
  bool GetPlatformResWithLock(const std::string& label,
                              std::map<std::string, std::string>& values) const;
  bool GetPlatformRes(const std::string& label, std::map<std::string, std::string>& values) const {
    return GetPlatformResWithLock(label, values);
  }
  uint32_t GetCoreNum() const { return vector_cores; }
  uint32_t GetCoreNumWithLock() const { return GetCoreNum(); }
  uint32_t GetCoreNumByType(const std::string& type) const {
    return type == "VectorCore" ? vector_cores : cube_cores;
  }
  void GetLocalMemSize(const LocalMemType& type, uint64_t& size) const;
  // Bytes per cycle, for L2 and HBM.
  void GetLocalMemBw(const LocalMemType& type, uint64_t& rate) const;

  std::string family;         // ascend910b
  std::string short_version;  // Ascend910B
  std::string model;          // Ascend910B1
  NpuArch arch = NpuArch::DAV_RESV;
  uint32_t cube_cores = 0;
  uint32_t vector_cores = 0;
  uint64_t ub_bytes = 0;
};

// An older form of the same facts.
struct PlatformInfo {
  struct {
    std::string short_soc_version;
  } str_info;
  struct {
    uint32_t ai_core_cnt, vector_core_cnt;
    uint64_t l2_size;
  } soc_info;
  struct {
    uint64_t ub_size, l1_size, l0_a_size, l0_b_size, l0_c_size;
  } ai_core_spec;
};

struct OptionalInfo {
  std::string soc_version;
};

struct OptionalInfos : OptionalInfo {
  std::string GetSocVersion() const { return soc_version; }
};

// Gives the chip of the call that is being tiled. Each function returns 0.
class PlatformInfoManager {
 public:
  static PlatformInfoManager& Instance();
  uint32_t InitializePlatformInfo() { return 0; }
  uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& chip, OptionalInfo& version);
  uint32_t GetPlatformInfoWithOutSocVersion(PlatFormInfos& chip, OptionalInfos& version);
};

}  // namespace fe
