// What tiling code may ask about a communicator, by its name.
#pragma once

#include "graph/types.h"

namespace ge {

constexpr uint32_t COMM_MESH = 1;
constexpr uint32_t COMM_SWITCH = 2;
constexpr uint32_t COMM_RING = 4;
constexpr uint32_t COMM_PAIRWISE = 8;

class HcomTopoInfo {
 public:
  // Inside a server, between servers, and between groups of servers.
  enum class TopoLevel { L0, L1, L2, MAX };
  struct TopoLevelDesc {
    uint32_t comm_sets;  // the COMM_* bits of the links
    uint32_t rank_size;
  };
  using TopoDescs = TopoLevelDesc[static_cast<int32_t>(TopoLevel::MAX)];
  struct TopoInfo {
    int64_t rank_size;
    void* notify_handle;
    TopoDescs topo_level_descs;
    uint64_t local_window_size = 0;
  };

  static HcomTopoInfo& Instance();
  // Each fails if no communicator has the name.
  bool TopoInfoHasBeenSet(const char* group) const;
  bool TryGetGroupTopoInfo(const char* group, TopoInfo& info) const;
  Status GetGroupRankSize(const char* group, int64_t& rank_size) const;
  Status GetGroupLocalWindowSize(const char* group, uint64_t& bytes) const;
  // CANN's are not const, and operators that have a copy of its header link against these. Such a
  // copy may have a shorter TopoInfo, so TryGetGroupTopoInfo is not among them.
  bool TopoInfoHasBeenSet(const char* group);
  Status GetGroupRankSize(const char* group, int64_t& rank_size);
  Status GetGroupLocalWindowSize(const char* group, uint64_t& bytes);
};

}  // namespace ge
