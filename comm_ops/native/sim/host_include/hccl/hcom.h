#pragma once

#include "hccl/hccl.h"
#include "hccl/hccl_rank_graph.h"
