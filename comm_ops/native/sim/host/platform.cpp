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

const sim::ChipModel& ModelOf(const char* soc, uint32_t vector_cores) {
  const sim::ChipModel* chosen = nullptr;
  for (const sim::ChipModel& model : sim::kChipModels) {
    if (model.soc != std::string(soc)) continue;
    if (chosen == nullptr || model.vector_cores == vector_cores) chosen = &model;
  }
  return chosen ? *chosen : sim::kChipModels[0];
}

fe::PlatFormInfos& ActiveChip() {
  thread_local fe::PlatFormInfos chip = Describe(ModelOf(soc_name().c_str(), vector_core_count()));
  return chip;
}

fe::PlatFormInfos ChipOf(const Registry* registry) {
  return Describe(ModelOf(registry->package->soc, vector_core_count()));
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

// They only steer choices of speed, so every chip gets those of ascend910b.
void PlatFormInfos::GetLocalMemBw(const LocalMemType& type, uint64_t& rate) const {
  rate = type == LocalMemType::L2 ? 110 : type == LocalMemType::HBM ? 32 : 0;
}

bool PlatFormInfos::GetPlatformResWithLock(const std::string& label,
                                           std::map<std::string, std::string>& values) const {
  using comm_ops::sim::Space;
  const comm_ops::sim::ChipFacts& facts = comm_ops::sim::chip_named(family.c_str());
  const auto bytes_of = [&](Space space) { return std::to_string(facts.bytes_of(space)); };
  const auto size_of = [&](LocalMemType type) {
    uint64_t size = 0;
    GetLocalMemSize(type, size);
    return std::to_string(size);
  };
  const bool is_950 = arch == NpuArch::DAV_3510;
  if (label == "version") {
    values = {{"SoC_version", model},
              {"Short_SoC_version", short_version},
              {"AIC_version", is_950 ? "AIC-C-310" : "AIC-C-220"},
              {"NpuArch", std::to_string(static_cast<uint32_t>(arch))}};
  } else if (label == "SoCInfo") {
    values = {{"ai_core_cnt", std::to_string(cube_cores)},
              {"cube_core_cnt", std::to_string(cube_cores)},
              {"vector_core_cnt", std::to_string(vector_cores)},
              {"l2_size", size_of(LocalMemType::L2)},
              {"memory_size", size_of(LocalMemType::HBM)},
              {"core_type_list", "CubeCore,VectorCore"},
              {"cube_vector_combine", "split"},
              {"support_bf16", "1"},
              {"support_inf_nan", "1"}};
  } else if (label == "AICoreSpec") {
    values = {{"ub_size", size_of(LocalMemType::UB)},
              {"l1_size", bytes_of(Space::kL1)},
              {"l0_a_size", bytes_of(Space::kL0a)},
              {"l0_b_size", bytes_of(Space::kL0b)},
              {"l0_c_size", bytes_of(Space::kL0c)},
              {"fb0_size", bytes_of(Space::kFixpipe)},
              {"bt_size", bytes_of(Space::kBias)},
              {"ubblock_size", "32"},
              {"cube_m_size", "16"},
              {"cube_n_size", "16"},
              {"cube_k_size", "16"},
              {"cube_freq", "1800"}};
  } else if (label == "AICoreMemoryRates") {
    values = {{"ddr_rate", "32"}, {"l2_rate", "110"}};
  } else if (label == "AICoreintrinsicDtypeMap") {
    // Tiling code tells generations of chips apart by these.
    values = {{"Intrinsic_fix_pipe_l0c2out", "f32,s32,f16"},
              {"Intrinsic_data_move_l12bt",
               std::string("u8,s8,f16,u16,s16,f32,s32,u32") + (is_950 ? ",bf16" : "")},
              {"Intrinsic_data_move_out2l1_nd2nz", "u8,s8,f16,bf16,u16,s16,f32,s32,u32"},
              {"Intrinsic_data_move_pad",
               "uint8,int8,uint16,int16,float16,int32,float32,uint32,bfloat16"},
              {"Intrinsic_mmad",
               "u32u8u8,s32s8s8,s32u8s8,f16f16f16,f32f16f16,f16f16u2,u8,s8,f162f16,f162f32,f16u2,"
               "u8s8,h322f32,f32f32f32,f322f32"}};
  } else {
    return false;
  }
  return true;
}

bool PlatFormInfos::GetPlatformResWithLock(const std::string& label, const std::string& key,
                                           std::string& value) const {
  std::map<std::string, std::string> values;
  if (!GetPlatformResWithLock(label, values) || values.count(key) == 0) {
    COMM_OPS_LOG(kWarning, "the simulated chip has no %s in %s", key.c_str(), label.c_str());
    return false;
  }
  value = values.at(key);
  return true;
}

PlatformInfoManager& PlatformInfoManager::Instance() {
  static PlatformInfoManager manager;
  return manager;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatFormInfos& chip,
                                                               OptionalInfos& version) {
  chip = comm_ops::host::ActiveChip();
  version.soc_version = chip.model;
  return 0;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& chip,
                                                               OptionalInfo& version) {
  const PlatFormInfos& active = comm_ops::host::ActiveChip();
  const auto bytes = [&](LocalMemType type) {
    uint64_t size = 0;
    active.GetLocalMemSize(type, size);
    return size;
  };
  using Type = LocalMemType;
  chip = {
      {active.short_version},
      {active.cube_cores, active.vector_cores, bytes(Type::L2)},
      {bytes(Type::UB), bytes(Type::L1), bytes(Type::L0_A), bytes(Type::L0_B), bytes(Type::L0_C)}};
  version.soc_version = active.model;
  return 0;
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
    if (type == CoreMemType::UB) size -= reserved_ub_bytes_;
  }
}

SocVersion PlatformAscendC::GetSocVersion() const {
  return platform_->arch == NpuArch::DAV_3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
}

PlatformAscendC* PlatformAscendCManager::GetInstance(const char*) {
  using namespace comm_ops;
  if (const std::string soc = soc_name(); !soc.empty() && soc != "cpu") {
    const sim::ChipModel& model = host::ModelOf(soc.c_str(), vector_core_count());
    if (host::ActiveChip().model != model.name) host::ActiveChip() = host::Describe(model);
  }
  thread_local PlatformAscendC platform(&comm_ops::host::ActiveChip());
  return &platform;
}

}  // namespace platform_ascendc
