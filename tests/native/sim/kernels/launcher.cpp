// Launches a test kernel with no OpDef or tiling.
#include "core/launch.h"

using namespace comm_ops::sim;

// Set by a test that wants the events of its launches.
extern "C" {
Observer* test_observer = nullptr;
}

using Kernel = void (*)(uint8_t*, uint8_t*, uint8_t*, uint8_t*, int);

extern "C" int launch_test_kernel(void* kernel, intptr_t variant, void** data, const size_t* bytes,
                                  bool output_has_values, int task_type, int blocks,
                                  const char* soc, bool auto_sync, const char* group,
                                  const char* second_group, int device) {
  Launch launch;
  launch.kernel_name = "test";
  launch.entry = [](uint8_t** arguments) {
    reinterpret_cast<Kernel>(arguments[4])(arguments[0], arguments[1], arguments[2], arguments[3],
                                           reinterpret_cast<intptr_t>(arguments[5]));
  };
  launch.arguments = {
      {"x", data[0], bytes[0], Role::kInput},
      {"y", data[1], bytes[1], Role::kInput},
      {"out", data[2], bytes[2], output_has_values ? Role::kInOut : Role::kOutput, -bytes[2] % 32},
      {"workspace", data[3], bytes[3], Role::kWorkspace},
      {"kernel", kernel, 0},
      {"variant", reinterpret_cast<void*>(variant), 0}};
  launch.arguments[1].is_absent = data[1] == nullptr;
  launch.chip.facts = &chip_named(soc);
  if (test_observer != nullptr) launch.observers = {test_observer};
  launch.task_type = static_cast<TaskType>(task_type);
  launch.block_dim = blocks;
  launch.auto_sync = auto_sync;
  launch.groups = {group, second_group};
  launch.device = device;
  return run_kernel(launch).error;
}
