// For a caller that has a communicator already, such as the harness. Plain C, for ctypes.
//
// `attach` and `calloc` are collective. After a failure, aclGetRecentErrMsg has the reason.
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)
extern "C" {

// Initialises shmem over the communicator of that name, and returns 0. All ranks must then make the
// same launches. A later aclshmemx_init_attr or aclshmem_finalize keeps this heap.
int comm_ops_sim_shmem_attach(const char* communicator_name, uint64_t heap_bytes);
// It waits for no other rank, so it also works after the communicator has failed.
int comm_ops_sim_shmem_detach(void);
void* comm_ops_sim_shmem_calloc(uint64_t bytes);
void comm_ops_sim_shmem_free(void* pointer);
}
#pragma GCC visibility pop
