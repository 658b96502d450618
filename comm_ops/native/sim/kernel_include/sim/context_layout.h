// Learns where a kernel's own copy of HcclOpResParam has its table of ranks, which differs between
// versions of CANN. A unit whose kernel defines that structure includes this last.
#pragma once

#include "sim/hccl.h"

namespace {
namespace comm_ops_context_layout {

template <class Context>
constexpr auto table_offset(int) -> decltype(sizeof(Context::remoteRes)) {
  return __builtin_offsetof(Context, remoteRes);
}
template <class>
constexpr size_t table_offset(long) {
  return comm_ops::sim::kHiddenRankTable;
}

// If the kernel keeps the structure in a namespace, this declares an empty one.
[[maybe_unused]] const size_t noted = comm_ops::sim::kernel_rank_table =
    table_offset<struct HcclOpResParam>(0);

}  // namespace comm_ops_context_layout
}  // namespace
