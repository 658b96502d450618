// The GM of a direct launch. No OpDef names its tensors, so it is all of the program's device
// memory, and what the caller has described.
#pragma once

#include "core/events.h"
#include "direct/described_contents.h"
#include "direct/device_memory.h"
#include "direct/packed_arguments.h"

namespace comm_ops::direct {

constexpr uint64_t kSystemWorkspaceBytes = 16 << 20;

class LaunchMemory : public sim::Observer {
 public:
  // Fills in the launch's buffers. Those that the arguments point to come first, and the simulator
  // may move them.
  LaunchMemory(const PackedArguments& arguments, PendingLaunch& pending, sim::Launch& launch);

  // Makes a copy of the packed arguments point to where the buffers now are.
  void relocate(uint8_t* packed, uint8_t* const* buffers) const;

  void launch_started(sim::Machine& machine) override;
  void touched(sim::Issued&, const sim::Touch& touch) override;
  void launch_ended(sim::Machine& machine) override;

 private:
  struct Relocation {
    size_t word;    // its offset in the arguments
    size_t buffer;  // in Launch::arguments
    uintptr_t offset;
  };

  // The bytes of a block, at one of the addresses by which the kernel can reach them.
  struct Place {
    uintptr_t block;
    uintptr_t begin;  // the program's address
    uint64_t bytes;
    std::optional<size_t> argument;
    Contents::Stretches contents;
    uint64_t description = 0;  // its number, if the caller has described it
    uintptr_t seen_at = begin;
  };

  void add_word(const PackedArguments::Word& word);
  bool add_described(const PackedArguments::Word& word);
  void add_system_workspace(const PackedArguments::Word& word, const Block& block);
  void add_unusable(const std::string& name, uintptr_t address, const char* defect);
  sim::GlobalBuffer place(const Block& block, uintptr_t begin, const std::string& name,
                          std::optional<size_t> argument);
  void follow_described();
  bool is_described(const Block& block) const;

  DeviceMemory& memory_ = DeviceMemory::instance();
  PendingLaunch& pending_;
  sim::Launch& launch_;
  std::vector<sim::Description> descriptions_ = sim::described_memory();
  std::vector<sim::GlobalBuffer> described_;  // the buffer of each
  std::vector<Relocation> relocations_;
  std::vector<Place> places_;
  std::map<uintptr_t, const Place*> by_seen_address_;
  const sim::Region* last_region_ = nullptr;
  const Place* last_place_ = nullptr;
  PendingLaunch::Use* last_use_ = nullptr;
};

}  // namespace comm_ops::direct
