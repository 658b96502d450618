// The high-level APIs, which CANN builds from basic calls and a scratch buffer.
#pragma once

#include "sim/vector_math.h"
