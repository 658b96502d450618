#pragma once

#include "acl/acl.h"
#include "scale.h"
#include "shmem.h"

// y = x + the next rank's x.
__global__ __aicore__ __vector__ void ring(GM_ADDR x, GM_ADDR y, GM_ADDR symmetric, int64_t total,
                                           int fault) {
  ScaleTiles<float>(x, nullptr, symmetric, total, 1, kNone);
  if (fault != kNoWait) aclshmemx_barrier_all_vec();
  const int next = (aclshmem_my_pe() + 1) % aclshmem_n_pes();
  ScaleTiles<float>((GM_ADDR)aclshmem_ptr(symmetric, next), x, y, total, 1, kNone);
  aclshmemx_barrier_all_vec();
}
