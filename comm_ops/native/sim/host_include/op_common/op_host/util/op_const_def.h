#pragma once

#include "platform/platform_info.h"

namespace Ops::Base {

constexpr NpuArch DAV_1001 = NpuArch::DAV_1001;
constexpr NpuArch DAV_2002 = NpuArch::DAV_2002;
constexpr NpuArch DAV_2201 = NpuArch::DAV_2201;
constexpr NpuArch DAV_3002 = NpuArch::DAV_3002;
constexpr NpuArch DAV_3510 = NpuArch::DAV_3510;
constexpr NpuArch DAV_5102 = NpuArch::DAV_5102;

}  // namespace Ops::Base
