#include "host/platform.h"

#include "comm_ops/device.h"
#include "host/registry.h"
#include "log/log.h"
#include "matmul/tiling_rules.h"
#include "tiling/platform/platform_ascendc.h"

namespace comm_ops::host {

fe::PlatFormInfos& ActiveChip() {
  thread_local fe::PlatFormInfos chip{"ascend910b", "Ascend910B", "Ascend910B1", NpuArch::DAV_2201,
                                      24,           48,           192 << 10};
  return chip;
}

fe::PlatFormInfos ChipOf(const Registry* registry) {
  const Package& package = *registry->package;
  const uint32_t cores = vector_core_count();
  const ChipModel* model = package.models.begin();
  for (const ChipModel& other : package.models) {
    if (other.vector_cores == cores) model = &other;
  }
  std::string short_version = package.soc;
  short_version.front() = 'A';
  short_version.back() = static_cast<char>(std::toupper(short_version.back()));
  return {package.soc,
          short_version,
          model->name,
          static_cast<NpuArch>(package.architecture),
          model->vector_cores / 2,
          model->vector_cores,
          package.ub_bytes};
}

}  // namespace comm_ops::host

namespace fe {

void PlatFormInfos::GetLocalMemSize(const LocalMemType& type, uint64_t& size) const {
  const bool is_950 = arch == NpuArch::DAV_3510;
  const comm_ops::sim::CubeMemory cube = comm_ops::sim::cube_memory(is_950);
  const std::map<LocalMemType, uint64_t> sizes = {
      {LocalMemType::L0_A, cube.l0a},
      {LocalMemType::L0_B, cube.l0b},
      {LocalMemType::L0_C, cube.l0c},
      {LocalMemType::L1, cube.l1},
      {LocalMemType::L2, (is_950 ? 128 : 192) << 20},
      {LocalMemType::UB, ub_bytes},
      {LocalMemType::HBM, uint64_t{64} << 30},
  };
  size = sizes.count(type) != 0 ? sizes.at(type) : 0;
}

bool PlatFormInfos::GetPlatformResWithLock(const std::string& label, const std::string& key,
                                           std::string& value) const {
  const auto size_of = [&](LocalMemType type) {
    uint64_t size = 0;
    GetLocalMemSize(type, size);
    return std::to_string(size);
  };
  const std::map<std::string, std::string> resources = {
      {"version.SoC_version", model},
      {"version.Short_SoC_version", short_version},
      {"version.NpuArch", std::to_string(static_cast<uint32_t>(arch))},
      {"SoCInfo.ai_core_cnt", std::to_string(cube_cores)},
      {"SoCInfo.cube_core_cnt", std::to_string(cube_cores)},
      {"SoCInfo.vector_core_cnt", std::to_string(vector_cores)},
      {"SoCInfo.l2_size", size_of(LocalMemType::L2)},
      {"AICoreSpec.ub_size", size_of(LocalMemType::UB)},
      {"AICoreSpec.l1_size", size_of(LocalMemType::L1)},
      {"AICoreSpec.l0_a_size", size_of(LocalMemType::L0_A)},
      {"AICoreSpec.l0_b_size", size_of(LocalMemType::L0_B)},
      {"AICoreSpec.l0_c_size", size_of(LocalMemType::L0_C)},
  };
  const auto found = resources.find(label + "." + key);
  if (found != resources.end()) value = found->second;
  return found != resources.end();
}

}  // namespace fe

namespace platform_ascendc {

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores,
                                            uint32_t vector_cores) const {
  if (cube_cores == 0 || cube_cores > vector_cores) return slices;
  const uint32_t per_block = vector_cores / cube_cores;
  const uint32_t blocks = (slices + per_block - 1) / per_block;
  if (per_block == 2 && blocks > cube_cores) {
    COMM_OPS_LOG(kError, "%u slices need %u cube cores, but there are %u", slices, blocks,
                 cube_cores);
    return 0;
  }
  return blocks;
}

void PlatformAscendC::GetCoreMemSize(const CoreMemType& type, uint64_t& size) const {
  // On A2 and A3, CANN keeps this much of UB and L1 for messages between cube and vector cores.
  constexpr uint64_t kMessageBytes = 256;
  const bool is_950 = platform_->arch == NpuArch::DAV_3510;
  if (type == CoreMemType::FB) {
    size = is_950 ? 4096 : 2048;
  } else if (type == CoreMemType::BT) {
    size = is_950 ? 4096 : 1024;
  } else {
    platform_->GetLocalMemSize(static_cast<fe::LocalMemType>(type), size);
    if (!is_950 && (type == CoreMemType::UB || type == CoreMemType::L1)) size -= kMessageBytes;
  }
}

SocVersion PlatformAscendC::GetSocVersion() const {
  return platform_->arch == NpuArch::DAV_3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
}

PlatformAscendC* PlatformAscendCManager::GetInstance(const char*) {
  thread_local PlatformAscendC platform(&comm_ops::host::ActiveChip());
  return &platform;
}

}  // namespace platform_ascendc
