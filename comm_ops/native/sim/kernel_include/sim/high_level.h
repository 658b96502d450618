// The high-level APIs, which CANN builds from basic calls and a scratch buffer.
#pragma once

#include "sim/high_level/filling.h"
#include "sim/high_level/formats.h"
#include "sim/high_level/masking.h"
#include "sim/high_level/mathematics.h"
#include "sim/high_level/normalization.h"
#include "sim/high_level/quantization.h"
#include "sim/high_level/rearranging.h"
#include "sim/high_level/reduction.h"
#include "sim/high_level/softmax.h"
#include "sim/high_level/sorting.h"
