// Only the type. Tiling code learns a group's links from hcom/hcom_topo_info.h.
#pragma once

#include "hccl/hccl_types.h"

enum CommTopo {
  COMM_TOPO_RESERVED = -1,
  COMM_TOPO_CLOS = 0,
  COMM_TOPO_1DMESH = 1,
  COMM_TOPO_910_93 = 2,
  COMM_TOPO_310P = 3,
};
