// Every source of a program gets this, so that findings can call a block of device memory by the
// variable and the line that allocated it.
#pragma once

#include "acl/acl_rt.h"

#ifdef __cplusplus
extern "C"
#endif
    ACL_FUNC_VISIBILITY aclError comm_ops_sim_malloc(const char* arguments, const char* file,
                                                     int line, void** address, size_t bytes,
                                                     aclrtMemMallocPolicy policy);

#define aclrtMalloc(...) comm_ops_sim_malloc(#__VA_ARGS__, __FILE__, __LINE__, __VA_ARGS__)
