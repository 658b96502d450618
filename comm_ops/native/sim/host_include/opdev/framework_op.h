#pragma once

#include "opdev/op_executor.h"
