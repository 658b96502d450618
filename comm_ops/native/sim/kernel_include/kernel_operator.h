// Ascend C for the simulator. These headers only describe each call; the prebuilt library does the
// work, so that a kernel compiles quickly.
#pragma once

#include "kernel_tiling/kernel_tiling.h"
#include "sim/buffers.h"
#include "sim/copy.h"
#include "sim/hccl.h"
#include "sim/high_level.h"
#include "sim/language.h"
#include "sim/print.h"
#include "sim/scalar.h"
#include "sim/sync.h"
#include "sim/tensor_lists.h"
#include "sim/tensors.h"
#include "sim/unsupported.h"
#include "sim/vector_arithmetic.h"
#include "sim/vector_layout.h"
#include "sim/vector_reduce.h"
#include "sim/vector_select.h"
#include "sim/vector_sort.h"
