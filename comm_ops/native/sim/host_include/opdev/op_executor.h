#pragma once

#include "opdev/common_types.h"
#include "opdev/op_log.h"

namespace op {

// An executor with no work, which op_api code returns for an empty tensor.
class UniqueExecutor {
 public:
  explicit UniqueExecutor(const char* function);
  ~UniqueExecutor();
  UniqueExecutor(const UniqueExecutor&) = delete;
  UniqueExecutor& operator=(const UniqueExecutor&) = delete;

  aclOpExecutor* get() const { return executor_; }
  void ReleaseTo(aclOpExecutor** executor);

 private:
  aclOpExecutor* executor_;
};

}  // namespace op

#define CREATE_EXECUTOR() ::op::UniqueExecutor(__func__)
