#pragma once

#include "sim/matmul.h"
