#pragma once

#include "../../op_kernel/math_util.h"
