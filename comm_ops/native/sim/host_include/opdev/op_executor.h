#pragma once

#include "opdev/common_types.h"
#include "opdev/op_log.h"
