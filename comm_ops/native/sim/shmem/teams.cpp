// Who the ranks are, where their heaps lie, and teams. Most of these serve host and kernels alike.
#include "comm_ops/symmetric.h"
#include "shmem/calls.h"

namespace comm_ops::sim::shmem {
namespace {

// Null only on the host.
SymmetricHeap* heap_for(const Call& call) {
  return running_core ? &enter_shmem(call) : SymmetricHeap::current().get();
}

// One without members if there is no such team.
SymmetricHeap::Team team_of(const SymmetricHeap* heap, aclshmem_team_t handle) {
  const bool exists = heap && static_cast<size_t>(handle) < heap->teams.size();
  return exists ? heap->teams[handle] : SymmetricHeap::Team();
}

int my_index(const Call& call, aclshmem_team_t handle) {
  const SymmetricHeap* heap = heap_for(call);
  return heap ? team_of(heap, handle).index_of(heap->rank()) : -1;
}

int team_size(const Call& call, aclshmem_team_t handle) {
  const int size = team_of(heap_for(call), handle).size;
  return size > 0 ? size : -1;
}

int translate(const Call& call, aclshmem_team_t from, int index, aclshmem_team_t to) {
  const SymmetricHeap* heap = heap_for(call);
  const SymmetricHeap::Team team = team_of(heap, from);
  return index >= 0 && index < team.size ? team_of(heap, to).index_of(team.member(index)) : -1;
}

aclshmem_team_t split(aclshmem_team_t handle, int start, int stride, int size) {
  const std::shared_ptr<SymmetricHeap> heap = require_heap();
  const SymmetricHeap::Team parent = team_of(heap.get(), handle);
  if (start < 0 || stride < 1 || size < 1 || start + int64_t{stride} * (size - 1) >= parent.size) {
    throw Error(ACLSHMEM_INVALID_PARAM,
                format("%d pes from %d on, in steps of %d, do not fit team %d, which has %d", size,
                       start, stride, handle, parent.size));
  }
  const SymmetricHeap::Team team = {parent.member(start), size > 1 ? stride * parent.stride : 1,
                                    size};
  if (team.index_of(heap->rank()) < 0) return ACLSHMEM_TEAM_INVALID;
  const auto place = std::find_if(heap->teams.begin(), heap->teams.end(),
                                  [](const SymmetricHeap::Team& each) { return each.size == 0; });
  if (place == heap->teams.end()) {
    throw Error(ACLSHMEM_INNER_ERROR, "all 2048 teams are in use; aclshmem_team_destroy frees one");
  }
  *place = team;
  return place - heap->teams.begin();
}

}  // namespace
}  // namespace comm_ops::sim::shmem

using comm_ops::sim::Site;
namespace shmem = comm_ops::sim::shmem;

int aclshmem_my_pe(Site site) { return shmem::my_index({__func__, site}, ACLSHMEM_TEAM_WORLD); }
int aclshmem_n_pes(Site site) { return shmem::team_size({__func__, site}, ACLSHMEM_TEAM_WORLD); }
int aclshmem_team_my_pe(aclshmem_team_t team, Site site) {
  return shmem::my_index({__func__, site}, team);
}
int aclshmem_team_n_pes(aclshmem_team_t team, Site site) {
  return shmem::team_size({__func__, site}, team);
}
int aclshmem_team_translate_pe(aclshmem_team_t from, int pe, aclshmem_team_t to, Site site) {
  return shmem::translate({__func__, site}, from, pe, to);
}
int aclshmem_team_pe_mapping(aclshmem_team_t team, int pe, Site site) {
  return shmem::translate({__func__, site}, team, pe, ACLSHMEM_TEAM_WORLD);
}

void* aclshmem_ptr(const volatile void* pointer, int pe, Site site) {
  const comm_ops::sim::SymmetricHeap* heap = shmem::heap_for({__func__, site});
  auto* own = static_cast<uint8_t*>(const_cast<void*>(pointer));
  if (heap && pe >= 0 && pe < heap->size() && heap->owner_of(own) == heap->rank()) {
    return heap->base(pe) + (own - heap->base(heap->rank()));
  }
  if (comm_ops::sim::running_core == nullptr) return nullptr;
  // Kernels also compute such pointers on cores that never use them.
  return pe == heap->rank() && heap->owner_of(own) < 0 ? own : heap->nowhere();
}

int aclshmemx_set_mte_config(uint64_t offset, uint32_t ub_size, uint32_t sync_id, Site site) {
  const comm_ops::sim::Call call = {__func__, site};
  if (comm_ops::sim::running_core == nullptr) {
    return shmem::host_call(
        call, [&] { shmem::require_heap()->mte_scratch = {offset, ub_size, sync_id}; });
  }
  // The offset may be a result of GetPhyAddr, whose high bits are the host's.
  shmem::enter_shmem(call).mte_scratch = {static_cast<uint32_t>(offset), ub_size, sync_id};
  return ACLSHMEM_SUCCESS;
}

int aclshmem_team_split_strided(aclshmem_team_t parent, int start, int stride, int size,
                                aclshmem_team_t* team) {
  return shmem::host_call({__func__, Site("", 0)}, [&] {
    if (team == nullptr) throw comm_ops::Error(ACLSHMEM_INVALID_PARAM, "new_team is null");
    *team = ACLSHMEM_TEAM_INVALID;
    *team = shmem::split(parent, start, stride, size);
  });
}

int aclshmem_team_split_2d(aclshmem_team_t parent, int x_range, aclshmem_team_t* x_team,
                           aclshmem_team_t* y_team) {
  return shmem::host_call({__func__, Site("", 0)}, [&] {
    const int size = aclshmem_team_n_pes(parent), me = aclshmem_team_my_pe(parent);
    if (x_team == nullptr || y_team == nullptr || x_range < 1 || me < 0) {
      throw comm_ops::Error(
          ACLSHMEM_INVALID_PARAM,
          "it needs a team of this pe, an x_range of at least 1, and two results");
    }
    const int width = std::min(x_range, size), column = me % width, row_start = me - column;
    *x_team = shmem::split(parent, row_start, 1, std::min(width, size - row_start));
    *y_team = shmem::split(parent, column, width, (size - column + width - 1) / width);
  });
}

void aclshmem_team_destroy(aclshmem_team_t team) {
  shmem::host_call({__func__, Site("", 0)}, [&] {
    const auto heap = shmem::require_heap();
    if (team == ACLSHMEM_TEAM_WORLD || shmem::team_of(heap.get(), team).size == 0) return;
    // A queued kernel may still use it.
    comm_ops::wait_for_queued_work(heap->device);
    heap->teams[team] = {};
  });
}
