#include "core/machine.h"

#include "comm_ops/error.h"
#include "core/symmetric_heap.h"

namespace comm_ops::sim {
namespace {

constexpr bool has_an_agent_for_each_core() {
  for (const ChipModel& model : kChipModels) {
    if (model.cube_cores > kFirstVectorAgent) return false;
    if (model.vector_cores > kFirstServerAgent - kFirstVectorAgent) return false;
  }
  return true;
}
static_assert(has_an_agent_for_each_core());

void check(const Launch& launch) {
  if (launch.block_dim < 1 || launch.block_dim > 65535) {
    throw Error(
        ACLNN_ERR_PARAM_INVALID,
        format("the block dim of kernel %s is %d, but must be 1 to 65535; check SetBlockDim "
               "in its tiling",
               launch.kernel_name.c_str(), launch.block_dim));
  }
}

}  // namespace

Machine::Machine(const Launch& launch, const Settings& settings, Job& job)
    : launch(launch), job(job), rank(job.rank()), cross_core(*this), scheduler(settings, rank) {
  check(launch);
  for (const GlobalBuffer& buffer : launch.arguments) {
    arguments.push_back(static_cast<uint8_t*>(buffer.data));
    regions.add(buffer);
  }
  for (const GlobalBuffer& buffer : launch.other_buffers) regions.add(buffer);
  regions.add_system_workspace(launch);
  for (Job::Link& link : job.links()) {
    if (SymmetricHeap* heap = job.heap()) {
      heap->add_regions(regions, groups.emplace_back(*this, 0, link, heap->windows));
      continue;
    }
    RankGroup& group = groups.emplace_back(*this, groups.size(), link,
                                           Windows::of(link.communicator, launch.chip));
    const bool is_only_group = job.links().size() == 1;
    group.windows.add_regions(regions, group,
                              is_only_group ? "" : format(" in group %d", group.index));
  }
  for (const GlobalBuffer& buffer : launch.callers_places) regions.add(buffer);

  for (const bool cube : {true, false}) {
    for (int id = 0; id < cores_of_kind(cube); ++id) {
      Core& core = cores.emplace_back();
      core.machine = this;
      core.is_cube = cube;
      core.core_id = core.block = id;
      core.last_call = core.file = "";
      core.identity = {cube,
                       id,
                       launch.block_dim,
                       0,
                       cube ? 1 : vector_blocks_per_group(),
                       static_cast<uint8_t*>(launch.system_workspace),
                       launch.system_workspace_bytes};
      core.clock.start(rank * kAgentsPerRank + (cube ? 0 : kFirstVectorAgent) + id, 0, {});
    }
  }
  if (settings.sanitize) sanitizer = std::make_unique<Sanitizer>(*this);
  if (profiling()) trace = std::make_unique<Trace>();
  if (sanitizer) observers.push_back(sanitizer.get());
  if (trace) observers.push_back(trace.get());
  observers.insert(observers.end(), launch.observers.begin(), launch.observers.end());
  scheduler.adopt(cores);
}

bool Machine::uses_windows() const {
  return std::any_of(groups.begin(), groups.end(),
                     [](const RankGroup& group) { return group.windows.in_use(); });
}

int Machine::vector_blocks_per_group() const {
  switch (launch.task_type) {
    case TaskType::kAicOnly:
    case TaskType::kMixAic1To0:
      return 0;
    case TaskType::kMixAic1To2:
      return 2;
    default:
      return 1;
  }
}

int Machine::blocks_of_kind(bool cube) const {
  if (!cube) return launch.block_dim * vector_blocks_per_group();
  const bool vector_only =
      launch.task_type == TaskType::kAivOnly || launch.task_type == TaskType::kMixAiv1To0;
  return vector_only ? 0 : launch.block_dim;
}

int Machine::cores_of_kind(bool cube) const {
  const Chip& chip = launch.chip;
  if (blocks_of_kind(true) == 0)
    return cube ? 0 : std::min<int>(launch.block_dim, chip.vector_cores);
  const int groups = std::min<int>(launch.block_dim, chip.cube_cores);
  return cube ? groups : groups * vector_blocks_per_group();
}

}  // namespace comm_ops::sim
