#pragma once

#include "common/utils/hccl_util.h"
