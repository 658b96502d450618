#pragma once

#include "opdev/op_executor.h"
#include "opdev/platform.h"
