#pragma once

#include "opdev/bfloat16.h"

namespace Ops::Base {

using op::bfloat16;

}  // namespace Ops::Base
