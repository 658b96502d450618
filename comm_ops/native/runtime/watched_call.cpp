// A prepared call that runs only while some bytes of its caller are as they were. PyTorch plans
// watch their tensors' descriptions in this way: see comm_ops/pytorch/tensor_watch.py.
#include <cstring>

#include "comm_ops/extensions.h"

extern "C" {

struct CommOpsWatchedBytes {
  const void* address;
  const void* copy;
  uint64_t bytes;
};

struct CommOpsWatchedCall {
  CommOpsPreparedCall* call;
  const CommOpsWatchedBytes* watched;
  uint64_t count;
};

// As commOpsRunCall, but -1 with nothing done if `call` is NULL or a range has changed. The ranges
// are read in order and none after the first change, so one may vouch for the life of the next.
ACL_FUNC_VISIBILITY aclError commOpsRunWatchedCall(const CommOpsWatchedCall* call) {
  constexpr aclError kChanged = -1;
  if (call == nullptr) return kChanged;
  for (uint64_t index = 0; index < call->count; ++index) {
    const CommOpsWatchedBytes& range = call->watched[index];
    if (std::memcmp(range.address, range.copy, range.bytes) != 0) return kChanged;
  }
  return commOpsRunCall(call->call, nullptr);
}
}
