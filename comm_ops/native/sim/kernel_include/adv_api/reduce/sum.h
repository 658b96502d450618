// CANN splits Ascend C over many headers; here each of them gives all of it.
#pragma once

#include "kernel_operator.h"
