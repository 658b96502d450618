#include "comm_ops/error.h"
#include "direct/include/runtime/rt_ffts.h"

rtError_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes) {
  if (address == nullptr || bytes == nullptr) {
    return comm_ops::record_error(ACL_ERROR_RT_PARAM_INVALID,
                                  "rtGetC2cCtrlAddr: an argument is NULL");
  }
  *bytes = 32;
  return aclrtGetHardwareSyncAddr(reinterpret_cast<void**>(address));
}
