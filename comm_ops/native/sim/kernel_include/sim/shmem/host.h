// The calls of shmem that the host makes, and those that host and kernels share.
#pragma once

#if __has_include("acl/acl.h")
#include "acl/acl.h"
#endif
#include "sim/hooks.h"
#include "sim/shmem/types.h"

// The last parameter of a call that a finding may name.
#define COMM_OPS_SHMEM_SITE ::comm_ops::sim::Site site = ::comm_ops::sim::Site()

#pragma GCC visibility push(default)

int aclshmemx_init_attr(aclshmemx_bootstrap_t bootstrap, aclshmemx_init_attr_t* attributes,
                        COMM_OPS_SHMEM_SITE);
int aclshmemx_init_status();
int aclshmemx_get_uniqueid(aclshmemx_uniqueid_t* uid);
int aclshmemx_set_attr_uniqueid_args(int my_pe, int n_pes, int64_t local_mem_size,
                                     aclshmemx_uniqueid_t* uid, aclshmemx_init_attr_t* attributes);
int aclshmem_finalize(COMM_OPS_SHMEM_SITE);
// Ends this process, which its peers then hear of.
void aclshmem_global_exit(int status);
void aclshmem_info_get_version(int* major, int* minor);
void aclshmem_info_get_name(char* name);
// The ranks use no network and shmem keeps no log here, so these two have nothing to change.
inline int32_t aclshmemx_set_conf_store_tls(bool, const char*, uint32_t) { return 0; }
inline int32_t aclshmemx_set_log_level(int) { return 0; }

void* aclshmem_malloc(size_t size, COMM_OPS_SHMEM_SITE);
void* aclshmem_calloc(size_t count, size_t size, COMM_OPS_SHMEM_SITE);
void* aclshmem_align(size_t alignment, size_t size, COMM_OPS_SHMEM_SITE);
void aclshmem_free(void* pointer, COMM_OPS_SHMEM_SITE);
void* aclshmemx_malloc(size_t size, aclshmem_mem_type_t = DEVICE_SIDE, COMM_OPS_SHMEM_SITE);
void* aclshmemx_calloc(size_t count, size_t size, aclshmem_mem_type_t = DEVICE_SIDE,
                       COMM_OPS_SHMEM_SITE);
void* aclshmemx_align(size_t alignment, size_t size, aclshmem_mem_type_t = DEVICE_SIDE,
                      COMM_OPS_SHMEM_SITE);
void aclshmemx_free(void* pointer, aclshmem_mem_type_t = DEVICE_SIDE, COMM_OPS_SHMEM_SITE);
void* aclshmemx_get_heap_base(aclshmem_mem_type_t = DEVICE_SIDE);

int aclshmem_team_split_strided(aclshmem_team_t parent, int start, int stride, int size,
                                aclshmem_team_t* team);
int aclshmem_team_split_2d(aclshmem_team_t parent, int x_range, aclshmem_team_t* x_team,
                           aclshmem_team_t* y_team);
void aclshmem_team_destroy(aclshmem_team_t team);

void aclshmemx_barrier_on_stream(aclshmem_team_t team, void* stream, COMM_OPS_SHMEM_SITE);
void aclshmemx_barrier_all_on_stream(void* stream, COMM_OPS_SHMEM_SITE);
// The cores' flags need no memory here, so any value but 0 will do.
inline uint64_t util_get_ffts_config() { return 0x1000; }

// A kernel may call these too.
int aclshmem_my_pe(COMM_OPS_SHMEM_SITE);
int aclshmem_n_pes(COMM_OPS_SHMEM_SITE);
int aclshmem_team_my_pe(aclshmem_team_t team, COMM_OPS_SHMEM_SITE);
int aclshmem_team_n_pes(aclshmem_team_t team, COMM_OPS_SHMEM_SITE);
int aclshmem_team_translate_pe(aclshmem_team_t from, int pe, aclshmem_team_t to,
                               COMM_OPS_SHMEM_SITE);
void* aclshmem_ptr(const volatile void* pointer, int pe, COMM_OPS_SHMEM_SITE);
int aclshmemx_set_mte_config(uint64_t offset, uint32_t ub_size, uint32_t sync_id,
                             COMM_OPS_SHMEM_SITE);
void aclshmem_barrier(aclshmem_team_t team, COMM_OPS_SHMEM_SITE);
void aclshmem_barrier_all(COMM_OPS_SHMEM_SITE);
void aclshmem_sync(aclshmem_team_t team, COMM_OPS_SHMEM_SITE);
void aclshmem_sync_all(COMM_OPS_SHMEM_SITE);

#pragma GCC visibility pop
