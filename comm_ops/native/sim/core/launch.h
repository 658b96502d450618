// What host code calls to run a kernel on the simulated chip.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "comm_ops_chip/chips.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

class Observer;

// Which cores one block of a launch occupies. The names follow KERNEL_TYPE_*.
enum class TaskType { kAivOnly, kAicOnly, kMixAiv1To0, kMixAic1To0, kMixAic1To1, kMixAic1To2 };

struct Chip {
  const ChipFacts* facts = &kChips[0];
  uint32_t cube_cores = kChipModels[0].cube_cores;
  uint32_t vector_cores = kChipModels[0].vector_cores;

  bool is_a2() const { return facts->soc == std::string("ascend910b"); }
  // ascend910_93 has the architecture of ascend910b, but another Hccl.
  bool is_a3() const { return facts->soc == std::string("ascend910_93"); }
  bool is_a5() const { return facts->architecture == 3510; }
};

enum class Role {
  kInput,      // also tiling data
  kOutput,     // holds nothing until the kernel writes it, and must not end up holding garbage
  kInOut,      // an output that holds values at the start: in place, or given an initial value
  kWorkspace,  // holds nothing until the kernel writes it
  kMemory,     // holds values and may be written. Nobody has said what it is for
};

struct GlobalBuffer {
  std::string name;  // as findings will call it
  void* data = nullptr;
  size_t bytes = 0;
  Role role = Role::kInput;
  // The bytes after an output that round its memory up to a whole block, and belong to nothing
  // else.
  size_t padding = 0;
  // A list ends with the addresses of its tensors, which are the next so many `other_buffers`.
  size_t listed = 0;
  bool is_absent = false;  // an optional tensor that the call lacks, so the kernel gets null
  // Why the kernel must not use it at all, such as "is host memory". It then has no bytes.
  std::string defect = {};
};

struct Launch {
  std::string kernel_name;
  // Called on every core with the addresses in `arguments`.
  void (*entry)(uint8_t** arguments) = nullptr;
  const void* entry_data = nullptr;  // whatever else `entry` needs
  std::vector<GlobalBuffer> arguments;
  // Other memory that the kernel may reach. Everything else is out of bounds.
  std::vector<GlobalBuffer> other_buffers;
  void* system_workspace = nullptr;
  size_t system_workspace_bytes = 0;

  Chip chip;
  TaskType task_type = TaskType::kAivOnly;
  int block_dim = 1;
  // --cce-auto-sync: the compiler orders the scalar pipe with the others, and V with V.
  bool auto_sync = true;

  // The names of the communicators, in the order of the OpDef's HcclGroup. An empty name stands
  // for a group that this call does not have. Every rank that they lead to must launch.
  std::vector<std::string> groups;
  // These get the launch's events, after the sanitizer and the trace.
  // Where the caller has the memory that the kernel is given at a second address. The caller may
  // have passed such an address as data.
  std::vector<GlobalBuffer> callers_places;
  std::vector<Observer*> observers;
  int device = 0;
  int stream = 0;  // only shown by the debugger

  bool follows_system_workspace(const GlobalBuffer& buffer) const {
    return buffer.role == Role::kWorkspace && system_workspace != nullptr &&
           buffer.data == static_cast<char*>(system_workspace) + system_workspace_bytes;
  }
};

struct LaunchOutcome {
  int error = 0;  // an aclError for the stream to report; 0 if the kernel ran to its end
  std::string message;
  bool is_finding = false;  // so it has been printed or kept
};

// Runs the kernel to its end and then returns, so call it from a stream's work.
LaunchOutcome run_kernel(const Launch& launch);

}  // namespace comm_ops::sim
#pragma GCC visibility pop
