// What a debugger reads. Plain data only, so that it never has to call into a stopped process.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
namespace comm_ops::sim {

enum class CoreState : int32_t { kNotStarted, kRunning, kReady, kWaiting, kFinished };

struct DebugMemory {
  uint8_t* data;
  uint64_t bytes;  // 0 if this kind of core does not have it
};

struct DebugCore {
  bool is_cube;
  int32_t core_id;  // among the cores of its kind
  int32_t block;    // GetBlockIdx()
  int32_t thread_id;
  CoreState state;
  const char* last_call;  // the latest Ascend C call, which is the wait of a waiting core
  const char* file;       // of that call
  int32_t line;
  uint8_t* ub;
  uint64_t ub_bytes;
  DebugMemory cube_memories[6];  // L1, L0A, L0B, L0C, the bias table and the fixpipe buffer
};

struct DebugLaunch {
  DebugLaunch* next;
  const char* kernel_name;
  int32_t rank;
  int32_t device;
  int32_t stream;
  int32_t task;  // counts this process's launches
  int32_t core_count;
  DebugCore** cores;  // each has its thread from the start of the launch
};

}  // namespace comm_ops::sim

extern "C" {
// The launches now running in this process.
extern comm_ops::sim::DebugLaunch* comm_ops_sim_launches;
// For the debugger to set: whenever this core can run, it does, from the running core's next call.
extern comm_ops::sim::DebugCore* volatile comm_ops_sim_focus;
// These do nothing. A core's thread calls them around the kernel, for breakpoints.
void comm_ops_sim_core_started(comm_ops::sim::DebugCore* core);
void comm_ops_sim_core_finished(comm_ops::sim::DebugCore* core);
}
#pragma GCC visibility pop
