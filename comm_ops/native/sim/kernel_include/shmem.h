// The host and device API of shmem, for the simulator.
#pragma once

#include "sim/shmem/host.h"
#include "sim/shmem/names.h"

#if defined(__CCE__) || defined(__CCE_AICORE__)
#include "sim/shmem/signals.h"
#include "sim/shmem/transfers.h"
#include "sim/shmem/unsupported.h"
#endif
