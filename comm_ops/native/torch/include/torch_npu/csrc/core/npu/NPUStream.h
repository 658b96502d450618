#pragma once

#include "comm_ops_torch/device.h"
