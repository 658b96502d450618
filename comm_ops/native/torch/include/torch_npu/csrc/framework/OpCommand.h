#pragma once

#include "comm_ops_torch/op_command.h"
