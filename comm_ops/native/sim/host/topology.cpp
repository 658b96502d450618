#include <algorithm>
#include <utility>

#include "comm_ops/communicator.h"
#include "hcom/hcom_topo_info.h"
#include "host/platform.h"

namespace ge {

HcomTopoInfo& HcomTopoInfo::Instance() {
  static HcomTopoInfo instance;
  return instance;
}

bool HcomTopoInfo::TryGetGroupTopoInfo(const char* group, TopoInfo& info) const {
  std::shared_ptr<comm_ops::Communicator> communicator;
  try {
    communicator = comm_ops::find_communicator(group);
  } catch (const comm_ops::Error&) {
    return false;
  }
  // An A3 server has 16 dies behind switches. Other servers have 8 chips, each linked to each.
  const bool is_a3 = comm_ops::host::ActiveChip().family == "ascend910_93";
  const uint32_t size = communicator->size(), in_server = std::min(size, is_a3 ? 16u : 8u);
  const uint32_t servers = (size + in_server - 1) / in_server;
  info = {size,
          nullptr,
          {{is_a3 ? COMM_SWITCH | COMM_RING : COMM_MESH, in_server},
           {servers > 1 ? COMM_SWITCH : 0, servers},
           {0, 1}},
          communicator->configured_bytes()};
  return true;
}

bool HcomTopoInfo::TopoInfoHasBeenSet(const char* group) const {
  TopoInfo info;
  return TryGetGroupTopoInfo(group, info);
}

Status HcomTopoInfo::GetGroupRankSize(const char* group, int64_t& rank_size) const {
  TopoInfo info;
  if (!TryGetGroupTopoInfo(group, info)) return FAILED;
  rank_size = info.rank_size;
  return SUCCESS;
}

Status HcomTopoInfo::GetGroupLocalWindowSize(const char* group, uint64_t& bytes) const {
  TopoInfo info;
  if (!TryGetGroupTopoInfo(group, info)) return FAILED;
  bytes = info.local_window_size;
  return SUCCESS;
}

bool HcomTopoInfo::TopoInfoHasBeenSet(const char* group) {
  return std::as_const(*this).TopoInfoHasBeenSet(group);
}

Status HcomTopoInfo::GetGroupRankSize(const char* group, int64_t& rank_size) {
  return std::as_const(*this).GetGroupRankSize(group, rank_size);
}

Status HcomTopoInfo::GetGroupLocalWindowSize(const char* group, uint64_t& bytes) {
  return std::as_const(*this).GetGroupLocalWindowSize(group, bytes);
}

}  // namespace ge
