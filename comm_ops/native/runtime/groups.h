// The communicators of this process.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hccl/hccl_types.h"
#include "text.h"

namespace comm_ops {

class Endpoint;

std::shared_ptr<Endpoint> find_endpoint(HcclComm handle);
// Those that the thread `caller` used last, or made.
std::vector<std::shared_ptr<Endpoint>> groups_of_caller(uint64_t caller);
// Those on this thread's device.
std::vector<std::shared_ptr<Endpoint>> groups_of_this_rank();
// Who the device's ranks are waiting for, as a clause to end a message with; empty if nobody.
std::string describe_waits(int32_t device);

HcclResult to_hccl_result(int32_t code);

template <class Body>
HcclResult hccl_entry_point(const char* function, Body&& body) {
  return to_hccl_result(entry_point(function, body));
}

}  // namespace comm_ops
