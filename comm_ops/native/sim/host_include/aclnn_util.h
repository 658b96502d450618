#pragma once

#include "aclnnop/aclnn_util.h"
