// What the caller of a directly launched operator knows and its host code does not: the names,
// bounds and roles of the tensors.
#pragma once

#include <cstdint>
#include <vector>

#include "core/launch.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct Description {
  uint64_t number;  // never used again
  GlobalBuffer buffer;
  uint16_t poison;  // what an output or a workspace is filled with
};

std::vector<Description> described_memory();

// If so, the launch must be dropped.
bool launch_is_held();

}  // namespace comm_ops::sim

extern "C" {
// Any memory, not only the device's. `role` is a sim::Role. Returns a number for forgetting it.
uint64_t comm_ops_sim_describe(const char* name, void* data, uint64_t bytes, int32_t role,
                               uint64_t padding, uint16_t poison);
void comm_ops_sim_forget(uint64_t description);
// Whether one description covers all these bytes.
int32_t comm_ops_sim_is_described(const void* data, uint64_t bytes);
// A call that is wrong on purpose must not reach its kernels, which could hang.
void comm_ops_sim_hold_launches(int32_t held);
}
#pragma GCC visibility pop
