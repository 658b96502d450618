// The older way to the address that a kernel gives to SetSyncBaseAddr.
#pragma once

#include "acl/acl_rt.h"

typedef int32_t rtError_t;
static const int32_t RT_ERROR_NONE = 0;

extern "C" ACL_FUNC_VISIBILITY rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes);
