// Stage one of every simulated operator: check the call, run its tiling, choose its kernel.
#include "comm_ops_host/entry.h"

#include "acl/acl_rt.h"
#include "comm_ops/device.h"
#include "comm_ops/executor.h"
#include "comm_ops/profile.h"
#include "comm_ops/refusal.h"
#include "host/kernel_choice.h"
#include "host/planned_launch.h"
#include "host/platform.h"
#include "host/registry.h"
#include "util/math_util.h"

namespace comm_ops::host {
namespace {

constexpr uint32_t kMaxBlockDim = 65535;

void RequireSoc(const Package& package) {
  const std::string wanted = soc_name();
  if (!wanted.empty() && wanted != package.soc) {
    throw Error(ACLNN_ERR_INNER_OPP_KERNEL_PKG_NOT_FOUND,
                std::string("it was built for ") + package.soc + ", but the device is " + wanted);
  }
  const uint32_t cores = vector_core_count();
  const auto has_cores = [&](const sim::ChipModel& model) {
    return model.soc == std::string(package.soc) && model.vector_cores == cores;
  };
  if (cores != 0 &&
      std::none_of(std::begin(sim::kChipModels), std::end(sim::kChipModels), has_cores)) {
    throw Error(ACLNN_ERR_PARAM_INVALID, std::string("no model of ") + package.soc + " has " +
                                             std::to_string(cores) + " vector cores");
  }
}

std::shared_ptr<void> ParseCompileInfo(const TilingFunctions& functions,
                                       const CallDescription& call) {
  if (functions.parse == nullptr) return nullptr;
  std::shared_ptr<void> info = functions.new_compile_info();
  gert::TilingParseContext context(call, &ActiveChip(), info.get());
  if (functions.parse(&context) != ge::GRAPH_SUCCESS) {
    throw Error(ACLNN_ERR_INNER_TILING_ERROR, "its TilingParse function failed");
  }
  return info;
}

void Tile(const Registry& registry, const ops::OpDef& definition, PlannedLaunch& plan) {
  const Package& package = *registry.package;
  fe::PlatFormInfos& chip = ActiveChip() = ChipOf(&registry);
  const TilingFunctions functions = registry.TilingOf(definition);
  const std::shared_ptr<void> compile_info =
      ParseCompileInfo(functions, plan.arguments.description);
  gert::TilingContext context(plan.arguments.description, &chip, compile_info.get());
  if (functions.tiling(&context) != ge::GRAPH_SUCCESS) {
    throw Error(ACLNN_ERR_INNER_TILING_ERROR,
                "its tiling function refused " + plan.arguments.summary);
  }
  if (context.GetBlockDim() == 0 || context.GetBlockDim() > kMaxBlockDim) {
    throw Error(ACLNN_ERR_INNER_TILING_ERROR, "tiling must call SetBlockDim with 1 to 65535, not " +
                                                  std::to_string(context.GetBlockDim()));
  }
  const gert::TilingData& data = *context.GetRawTilingData();
  if (data.GetDataSize() > data.GetCapacity()) {
    throw Error(ACLNN_ERR_INNER_TILING_ERROR, "SetDataSize exceeds the tiling data's capacity");
  }
  const auto* bytes = static_cast<const uint8_t*>(data.GetData());
  plan.tiling_data.assign(bytes, bytes + Ops::Base::CeilAlign<size_t>(data.GetDataSize(), 8));
  plan.need_atomic = context.NeedAtomicIfSet();
  const size_t count = context.GetWorkspaceNum();
  const size_t* sizes = context.GetWorkspaceSizes(count);
  for (size_t i = 0; i < count; ++i) plan.kernel_workspace_bytes += sizes[i];

  const KernelBinary kernel =
      FindKernel(package, plan.arguments.combination, context.GetTilingKey());
  sim::Launch& launch = plan.launch;
  launch.kernel_name = package.kernel_name;
  launch.entry = kernel.entry;
  launch.task_type = TaskTypeNamed(kernel.task_type);
  launch.block_dim = static_cast<int>(context.GetBlockDim());
  launch.auto_sync = package.auto_sync;
  launch.groups = plan.arguments.groups;
  launch.chip = {&sim::chip_named(package.soc), chip.cube_cores, chip.vector_cores};
}

std::vector<const Tensor*> TensorsBetween(const Arguments& arguments, size_t first, size_t end) {
  std::vector<const Tensor*> tensors;
  for (size_t i = first; i < end; ++i) {
    for (const Tensor& tensor : arguments.tensors[i]) tensors.push_back(&tensor);
  }
  return tensors;
}

std::vector<const Tensor*> InputsOf(const PlannedLaunch& plan) {
  return TensorsBetween(plan.arguments, 0, plan.prototype.input_count);
}

std::vector<const Tensor*> OutputsOf(const PlannedLaunch& plan) {
  return TensorsBetween(plan.arguments, plan.prototype.input_count, plan.prototype.tensors.size());
}

// CANN neither tiles nor launches for a call whose outputs are all empty. An operator that has no
// output, such as a barrier, always runs.
bool HasWork(const PlannedLaunch& plan) {
  const auto outputs = OutputsOf(plan);
  return plan.prototype.tensors.size() == plan.prototype.input_count ||
         std::any_of(outputs.begin(), outputs.end(),
                     [](const Tensor* tensor) { return tensor->elements() != 0; });
}

// The inputs may not settle the type in which partial results travel.
void AgreeOnOutputTypes(PlannedLaunch& plan) {
  for (size_t i = plan.prototype.input_count; i < plan.prototype.tensors.size(); ++i) {
    const ops::OpParamDef& output = plan.prototype.tensors[i];
    if (output.presence != ops::REQUIRED || plan.arguments.tensors[i].empty()) continue;
    plan.arguments.signature.tensor(output.name, &plan.arguments.tensors[i].front(),
                                    Signature::kAnyShape);
  }
}

// The values of the attributes in HcclGroup, before any check.
std::vector<const char*> GroupNames(const Registry& registry, const Given& given) try {
  const ops::OpDef& definition = registry.definitions.at(registry.package->op_type)();
  const auto& groups = definition.mc2.groups;
  std::vector<const char*> names(groups.size());
  const void* const* value = given.attributes.begin();
  for (const ops::OpAttrDef& attribute : definition.attributes) {
    const size_t place = std::find(groups.begin(), groups.end(), attribute.name) - groups.begin();
    const auto* const name = static_cast<const char*>(*value++);
    if (place < groups.size()) names[place] = name == nullptr && place > 0 ? "" : name;
  }
  return names;
} catch (const std::exception&) {
  // An OpDef that cannot be had fails alike on every rank.
  return {};
}

aclOpExecutor* ExecutorFor(const char* op_type, const std::shared_ptr<PlannedLaunch>& plan) {
  const auto& communicators = plan->groups.communicators();
  aclOpExecutor* const executor =
      make_collective_executor(op_type, plan->WorkspaceBytes(), communicators,
                               [plan](void* workspace) { plan->Run(workspace); });
  if (communicators.empty() && !plan->arguments.groups.empty()) count_on_all_groups(executor);
  if (const std::string& view = plan->arguments.refused_view; !view.empty()) {
    refuse_in_stage_two(
        executor, Error(ACLNN_ERR_INNER, std::string("aclnn") + op_type + ": " + view +
                                             " is not contiguous: pass a contiguous copy, or give "
                                             "the input AutoContiguous() in the OpDef"));
  }
  return executor;
}

std::shared_ptr<PlannedLaunch> Plan(const Registry& registry, const Given& given) {
  const Package& package = *registry.package;
  RequireSoc(package);
  const ops::OpDef& definition = registry.definitions.at(package.op_type)();
  Prototype prototype = PrototypeOn(definition, package.soc);
  Arguments arguments = CheckArguments(registry, definition, prototype, given);
  Groups groups(definition.mc2.groups, arguments.groups);
  auto plan = std::make_shared<PlannedLaunch>(
      PlannedLaunch{std::move(prototype), std::move(arguments), std::move(groups), {}, {}, 0, {}});
  plan->filled_outputs = package.filled_outputs;
  AgreeOnOutputTypes(*plan);
  if (HasWork(*plan) || definition.ai_core.launches_for_empty_outputs)
    Tile(registry, definition, *plan);
  return plan;
}

}  // namespace

aclnnStatus GetWorkspaceSize(Registry* registry, std::initializer_list<const void*> tensors,
                             std::initializer_list<const void*> attributes,
                             uint64_t* workspace_bytes, aclOpExecutor** executor,
                             bool arrays_are_tensors) {
  const char* op_type = registry->package->op_type;
  const Given given{tensors, attributes, arrays_are_tensors};
  const StageOne stage_one;
  const aclnnStatus status = guarded([&] {
    Span span(Activity::kStageOne, op_type);
    std::shared_ptr<PlannedLaunch> plan;
    try {
      if (workspace_bytes == nullptr || executor == nullptr) {
        throw Error(ACLNN_ERR_PARAM_NULLPTR, "workspaceSize and executor must not be null");
      }
      plan = Plan(*registry, given);
    } catch (const Error& error) {
      throw Error(error.code(), std::string("aclnn") + op_type + ": " + error.what());
    }
    *workspace_bytes = plan->WorkspaceBytes();
    *executor = ExecutorFor(op_type, plan);
    if (profiling()) {
      describe_executor(*executor, InputsOf(*plan), OutputsOf(*plan), plan->launch.block_dim);
    }
  });
  if (status == ACLNN_SUCCESS) return status;
  const auto groups = GroupNames(*registry, given);
  return stage_one.end(status, op_type, groups.data(), groups.size());
}

aclnnStatus Run(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                aclrtStream stream) {
  return launch(workspace, workspace_bytes, executor, stream);
}

aclnnStatus RunAndWait(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                       aclrtStream stream) {
  const aclnnStatus status = Run(workspace, workspace_bytes, executor, stream);
  return status != ACLNN_SUCCESS ? status : aclrtSynchronizeStream(stream);
}

}  // namespace comm_ops::host
