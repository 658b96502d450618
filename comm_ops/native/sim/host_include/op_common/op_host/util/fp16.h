#pragma once

#include "aclnn/opdev/fp16_t.h"

namespace Ops::Base {

using op::fp16_t;

}  // namespace Ops::Base
