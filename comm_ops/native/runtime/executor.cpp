#include "comm_ops/executor.h"

#include <atomic>
#include <cinttypes>
#include <optional>

#include "comm_ops/refusal.h"
#include "endpoint.h"
#include "groups.h"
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
  Endpoints groups = {};
  bool repeatable = false;
  std::optional<Error> refusal = {};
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

void check_workspace(const Executor& executor, const void* workspace, uint64_t bytes) {
  const char* const op_type = executor.op_type.c_str();
  if (executor.workspace_bytes > 0 && workspace == nullptr) {
    fail(ACLNN_ERR_PARAM_NULLPTR,
         "aclnn%s: workspace is NULL, but stage one asked for %" PRIu64 " bytes", op_type,
         executor.workspace_bytes);
  }
  if (bytes < executor.workspace_bytes) {
    fail(ACLNN_ERR_PARAM_INVALID,
         "aclnn%s: workspaceSize is %" PRIu64 ", but stage one asked for %" PRIu64, op_type, bytes,
         executor.workspace_bytes);
  }
}

aclnnStatus stage_two(void* workspace, uint64_t workspace_bytes, aclOpExecutor* handle,
                      aclrtStream stream_handle, bool communicates) {
  std::shared_ptr<Executor> executor;
  bool submitted = false;
  const aclnnStatus status = guarded([&] {
    require(handle, "executor", ACLNN_ERR_PARAM_NULLPTR);
    executor = executors.get(handle);
    if (!executor->repeatable) executors.remove(handle);
    const Span span(Activity::kStageTwo, executor->op_type.c_str());
    check_workspace(*executor, workspace, workspace_bytes);
    if (executor->refusal) throw *executor->refusal;
    const std::shared_ptr<Stream> stream = find_stream(stream_handle);
    submitted = true;
    const auto work = [executor, workspace] {
      const KernelSpan kernel_span(executor->op_type.c_str(), executor->operands.c_str());
      executor->kernel(workspace);
    };
    stream->submit(work, executor->groups);
  });
  if (!submitted && (executor || communicates)) {
    note_refusal(executor ? executor->groups : groups_of_this_rank(),
                 formatted("stage two returned %d: %s", status, latest_recorded_error().c_str()));
  }
  return status;
}

}  // namespace

aclOpExecutor* make_collective_executor(const char* op_type, uint64_t workspace_bytes,
                                        const std::vector<std::shared_ptr<Communicator>>& groups,
                                        Kernel kernel) {
  auto executor =
      std::make_shared<Executor>(Executor{op_type, workspace_bytes, std::move(kernel), {}});
  for (const auto& group : groups) {
    if (group && std::count(executor->groups.begin(), executor->groups.end(), group) == 0)
      executor->groups.push_back(std::static_pointer_cast<Endpoint>(group));
  }
  return static_cast<aclOpExecutor*>(executors.add(std::move(executor)));
}

aclOpExecutor* make_executor(const char* op_type, uint64_t workspace_bytes, Kernel kernel) {
  return make_collective_executor(op_type, workspace_bytes, {}, std::move(kernel));
}

void refuse_in_stage_two(aclOpExecutor* executor, const Error& refusal) {
  executors.get(executor)->refusal = refusal;
}

void count_on_all_groups(aclOpExecutor* executor) {
  executors.get(executor)->groups = groups_of_this_rank();
}

void describe_executor(aclOpExecutor* executor, const std::vector<const Tensor*>& inputs,
                       const std::vector<const Tensor*>& outputs, uint32_t block_count) {
  executors.get(executor)->operands =
      formatted(R"({"inputs": %s, "outputs": %s, "blocks": %u})", operands_json(inputs).c_str(),
                operands_json(outputs).c_str(), block_count);
}

aclnnStatus launch(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                   aclrtStream stream) {
  return stage_two(workspace, workspace_bytes, executor, stream, /*communicates=*/false);
}

aclnnStatus launch_collective(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                              aclrtStream stream) {
  return stage_two(workspace, workspace_bytes, executor, stream, /*communicates=*/true);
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
