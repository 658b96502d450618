#pragma once

#include "aclnn/opdev/fp16_t.h"
