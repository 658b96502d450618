#pragma once

#include "opdev/data_type_utils.h"
#include "opdev/op_log.h"

// The methods serve l0op calls, which the simulator does not run. They are declared so that a file
// with such code compiles for the sake of its other functions. If the operator reaches one, the
// link fails and names it.
struct aclOpExecutor {
  aclTensor* AllocTensor(const op::Shape& shape, op::DataType type,
                         op::Format format = ge::FORMAT_ND);
  aclTensor* AllocTensor(const op::Shape& storage, const op::Shape& original, op::DataType type,
                         op::Format storage_format, op::Format original_format);
  aclTensor* AllocTensor(op::DataType type, op::Format storage_format, op::Format original_format);
  aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape, int64_t offset);
  aclTensor* CreateView(const aclTensor* tensor, const op::Shape& shape, const op::Shape& storage,
                        const op::Strides& strides, int64_t offset);
  aclIntArray* AllocIntArray(const int64_t* values, uint64_t count);
  aclFloatArray* AllocFloatArray(const float* values, uint64_t count);
  aclBoolArray* AllocBoolArray(const bool* values, uint64_t count);
  aclTensorList* AllocTensorList(const aclTensor* const* tensors, uint64_t count);
  aclScalarList* AllocScalarList(const aclScalar* const* scalars, uint64_t count);
  aclScalar* AllocScalar(const void* value, op::DataType type);
  template <typename Number>
  aclScalar* AllocScalar(Number value);
  template <typename Handle>
  const aclTensor* ConvertToTensor(const Handle* values, op::DataType type);
  template <typename Number>
  const aclTensor* ConvertToTensor(const Number* values, uint64_t count, op::DataType type);
  uint64_t GetWorkspaceSize() const;
};

aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                                aclrtStream stream);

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
  // `executor->GetWorkspaceSize()` lands here: with no work, it needs none.
  const UniqueExecutor* operator->() const { return this; }
  uint64_t GetWorkspaceSize() const { return 0; }

 private:
  aclOpExecutor* executor_;
};

}  // namespace op

#define CREATE_EXECUTOR() ::op::UniqueExecutor(__func__)
