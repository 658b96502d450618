// The name that shmem.h had in early releases.
#pragma once

#include "shmem.h"
