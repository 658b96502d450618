#pragma once

#include "comm_ops_torch/tensors.h"
