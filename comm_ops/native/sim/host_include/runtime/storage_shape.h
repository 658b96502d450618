#pragma once

#include "exe_graph/runtime/storage_shape.h"
