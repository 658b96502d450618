#include "host/platform.h"

#include "comm_ops/device.h"
#include "comm_ops_chip/chips.h"
#include "host/registry.h"
#include "log/log.h"
#include "tiling/platform/platform_ascendc.h"

namespace comm_ops::host {

namespace {

fe::PlatFormInfos Describe(const sim::ChipModel& model) {
  const sim::ChipFacts& facts = sim::chip_named(model.soc);
  std::string short_version = model.soc;
  short_version.front() = 'A';
  short_version.back() = static_cast<char>(std::toupper(short_version.back()));
  return {model.soc,
          short_version,
          model.name,
          static_cast<NpuArch>(facts.architecture),
          model.cube_cores,
          model.vector_cores,
          facts.bytes_of(sim::Space::kUb)};
}

}  // namespace

fe::PlatFormInfos& ActiveChip() {
  thread_local fe::PlatFormInfos chip = Describe(sim::kChipModels[0]);
  return chip;
}

fe::PlatFormInfos ChipOf(const Registry* registry) {
  const sim::ChipModel* chosen = nullptr;
  for (const sim::ChipModel& model : sim::kChipModels) {
    if (model.soc != std::string(registry->package->soc)) continue;
    if (chosen == nullptr || model.vector_cores == vector_core_count()) chosen = &model;
  }
  return Describe(*chosen);
}

}  // namespace comm_ops::host

namespace fe {

void PlatFormInfos::GetLocalMemSize(const LocalMemType& type, uint64_t& size) const {
  using comm_ops::sim::Space;
  const comm_ops::sim::ChipFacts& facts = comm_ops::sim::chip_named(family.c_str());
  const std::map<LocalMemType, uint64_t> sizes = {
      {LocalMemType::L0_A, facts.bytes_of(Space::kL0a)},
      {LocalMemType::L0_B, facts.bytes_of(Space::kL0b)},
      {LocalMemType::L0_C, facts.bytes_of(Space::kL0c)},
      {LocalMemType::L1, facts.bytes_of(Space::kL1)},
      {LocalMemType::L2, uint64_t{facts.l2_kib} << 10},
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
  using comm_ops::sim::Space;
  const comm_ops::sim::ChipFacts& facts = comm_ops::sim::chip_named(platform_->family.c_str());
  if (type == CoreMemType::FB) {
    size = facts.bytes_of(Space::kFixpipe);
  } else if (type == CoreMemType::BT) {
    size = facts.bytes_of(Space::kBias);
  } else {
    platform_->GetLocalMemSize(static_cast<fe::LocalMemType>(type), size);
    if (type == CoreMemType::UB || type == CoreMemType::L1) size -= facts.message_bytes;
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
