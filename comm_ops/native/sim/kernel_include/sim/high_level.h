// The high-level APIs, which CANN builds from basic calls and a scratch buffer.
#pragma once

#include "sim/high_level/filling.h"
#include "sim/high_level/mathematics.h"
#include "sim/high_level/reduction.h"
#include "sim/high_level/sorting.h"
