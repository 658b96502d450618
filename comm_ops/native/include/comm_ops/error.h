// Inside the runtime and kernels a failure is an exception; at the C boundary it becomes a code.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "aclnn/opdev/op_errno.h"

#define COMM_OPS_API __attribute__((visibility("default")))

namespace comm_ops {

class COMM_OPS_API Error : public std::runtime_error {
 public:
  // `code` is an aclError or an aclnnStatus.
  Error(int32_t code, const std::string& message) : std::runtime_error(message), code_(code) {}
  int32_t code() const { return code_; }

 private:
  int32_t code_;
};

// Leaves `message` for this thread's aclGetRecentErrMsg, after any unread one. Returns `code`.
COMM_OPS_API int32_t record_error(int32_t code, const std::string& message);

// Runs the body of a C entry point: 0, or the code of what it threw, with the message recorded.
template <class Body>
int32_t guarded(Body&& body) {
  try {
    body();
    return ACLNN_SUCCESS;
  } catch (const Error& error) {
    return record_error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return record_error(ACL_ERROR_RT_MEMORY_ALLOCATION, "out of host memory");
  } catch (const std::exception& error) {
    return record_error(ACLNN_ERR_INNER, error.what());
  }
}

}  // namespace comm_ops
