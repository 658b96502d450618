#include "comm_ops/executor.h"

#include <atomic>
#include <cinttypes>

#include "handles.h"
#include "recorder.h"
#include "stream.h"

namespace comm_ops {
namespace {

struct Executor {
  std::string op_type;
  uint64_t workspace_bytes;
  Kernel kernel;
  std::string operands;  // JSON, when profiling
  bool repeatable = false;
};

Handles<Executor>& executors = Handles<Executor>::make(
    "executor (stage two frees one that is not repeatable)", ACLNN_ERR_PARAM_INVALID);

std::string operands_json(const std::vector<const Tensor*>& tensors) {
  std::string items;
  for (const Tensor* tensor : tensors) {
    if (tensor == nullptr) continue;
    items += formatted(R"(%s["%s", "%s"])", items.empty() ? "" : ", ",
                       to_string(tensor->shape).c_str(), dtype_name(tensor->dtype));
  }
  return "[" + items + "]";
}

}  // namespace

aclOpExecutor* make_executor(const char* op_type, uint64_t workspace_bytes, Kernel kernel) {
  return static_cast<aclOpExecutor*>(executors.add(
      std::make_shared<Executor>(Executor{op_type, workspace_bytes, std::move(kernel), {}})));
}

void describe_executor(aclOpExecutor* executor, const std::vector<const Tensor*>& inputs,
                       const std::vector<const Tensor*>& outputs, uint32_t block_count) {
  executors.get(executor)->operands =
      formatted(R"({"inputs": %s, "outputs": %s, "blocks": %u})", operands_json(inputs).c_str(),
                operands_json(outputs).c_str(), block_count);
}

aclnnStatus launch(void* workspace, uint64_t workspace_bytes, aclOpExecutor* handle,
                   aclrtStream stream) {
  return guarded([&] {
    require(handle, "executor", ACLNN_ERR_PARAM_NULLPTR);
    const std::shared_ptr<Executor> executor = executors.get(handle);
    if (!executor->repeatable) executors.remove(handle);
    const char* const op_type = executor->op_type.c_str();
    const Span span(Activity::kStageTwo, op_type);
    if (executor->workspace_bytes > 0 && workspace == nullptr) {
      fail(ACLNN_ERR_PARAM_NULLPTR,
           "aclnn%s: workspace is NULL, but stage one asked for %" PRIu64 " bytes", op_type,
           executor->workspace_bytes);
    }
    if (workspace_bytes < executor->workspace_bytes) {
      fail(ACLNN_ERR_PARAM_INVALID,
           "aclnn%s: workspaceSize is %" PRIu64 ", but stage one asked for %" PRIu64, op_type,
           workspace_bytes, executor->workspace_bytes);
    }
    find_stream(stream)->submit([executor, workspace] {
      const KernelSpan kernel_span(executor->op_type.c_str(), executor->operands.c_str());
      executor->kernel(workspace);
    });
  });
}

}  // namespace comm_ops

using namespace comm_ops;

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return entry_point(__func__, [&] {
    require(executor, "executor", ACLNN_ERR_PARAM_NULLPTR);
    executors.get(executor)->repeatable = true;
  });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return entry_point(__func__, [&] {
    require(executor, "executor", ACLNN_ERR_PARAM_NULLPTR);
    executors.remove(executor);
  });
}
