// Barriers. Each rank counts a team's barriers in a flag of its own on every other member.
#include <cstdio>

#include "comm_ops/executor.h"
#include "shmem/calls.h"

namespace comm_ops::sim::shmem {
namespace {

using Team = SymmetricHeap::Team;

// Ranks may give one team different handles, so its flags lie where its members say.
constexpr size_t kFlagBytesOfTeam = kMaxRanks * sizeof(int32_t);
size_t place_of_flags(const Team& team) {
  return ((team.start * kMaxRanks + team.stride) * kMaxRanks + team.size - 1) * kFlagBytesOfTeam;
}

// The host's collective calls pair up only with each other. No team has a stride of 0.
constexpr size_t kFlagsOfHostCalls = 0;
constexpr size_t kActions = kMaxRanks * kMaxRanks * kMaxRanks * kFlagBytesOfTeam;
constexpr size_t kActionBytes = 128;
static_assert(kActions + 2 * kMaxRanks * kActionBytes <= SymmetricHeap::kOwnBytes);

uint8_t* own_memory(const SymmetricHeap& heap, int owner, size_t offset) {
  return heap.windows.window(owner, Windows::kStatus) + offset;
}

void meet_ranks(const Call& call, SymmetricHeap& heap, const Team& team, size_t place) {
  const int32_t count = ++heap.barriers_passed[place];
  const auto flag = [&](int owner, int sender) {
    return in_gm(reinterpret_cast<int32_t*>(own_memory(heap, owner, place)) + sender);
  };
  for (int index = 0; index < team.size; ++index) {
    store_flag(call, flag(team.member(index), heap.rank()), count);
  }
  for (int index = 0; index < team.size; ++index) {
    const int peer = team.member(index);
    wait_for_flag(call, flag(heap.rank(), peer), count, format("waits for rank %d", peer));
  }
}

void barrier(const Call& call, aclshmem_team_t handle, bool vector_cores_only) {
  if (running_core == nullptr) return run_from_host(call, [&] { barrier(call, handle, true); });
  SymmetricHeap& heap = enter_shmem(call);
  if (handle == ACLSHMEM_TEAM_INVALID) return;
  if (static_cast<size_t>(handle) >= heap.teams.size() || heap.teams[handle].size == 0) {
    fail_core(call, "shmem-usage", "%s is given %d, which is no team", call.api, handle);
  }
  const Team team = heap.teams[handle];
  const Core& core = *running_core;
  if (core.block == kHostBlock) return meet_ranks(call, heap, team, place_of_flags(team));

  if (core.machine->blocks_of_kind(false) == 0) {
    fail_core(call, "shmem-usage",
              "%s needs vector cores to reach the other ranks, and this kernel has none", call.api);
  }
  vector_cores_only |= core.machine->blocks_of_kind(true) == 0;
  sync_all(call, vector_cores_only);
  if (!core.is_cube && core.block == 0) meet_ranks(call, heap, team, place_of_flags(team));
  sync_all(call, vector_cores_only);
}

void queue_barrier(const Call& call, aclshmem_team_t team, aclrtStream stream) {
  host_call(call, [&] {
    comm_ops::enqueue(stream, [call, team, heap = require_heap()] {
      run_now(*heap, call, [&] { barrier(call, team, true); });
    });
  });
}

}  // namespace

std::string agree_with_peers(const Call& call, const std::string& action) {
  SymmetricHeap& heap = enter_shmem(call);
  // A rank can be one call ahead of the slowest, so two sets of places alternate.
  const size_t set = heap.barriers_passed[kFlagsOfHostCalls] % 2;
  const auto action_of = [&](int owner, int sender) {
    const size_t offset = kActions + (set * kMaxRanks + sender) * kActionBytes;
    return reinterpret_cast<char*>(own_memory(heap, owner, offset));
  };
  for (int peer = 0; peer < heap.size(); ++peer) {
    char* text = action_of(peer, heap.rank());
    std::snprintf(text, kActionBytes, "%s", action.c_str());
    heap.windows.note_write(reinterpret_cast<uintptr_t>(text), kActionBytes);
  }
  meet_ranks(call, heap, heap.teams[ACLSHMEM_TEAM_WORLD], kFlagsOfHostCalls);
  const char* first = action_of(heap.rank(), 0);
  for (int peer = 1; peer < heap.size(); ++peer) {
    const char* other = action_of(heap.rank(), peer);
    if (std::strcmp(first, other) != 0)
      return format("rank 0 %s, but rank %d %s", first, peer, other);
  }
  return "";
}

}  // namespace comm_ops::sim::shmem

using comm_ops::sim::Site;
namespace shmem = comm_ops::sim::shmem;

void aclshmem_barrier(aclshmem_team_t team, Site site) {
  shmem::barrier({__func__, site}, team, false);
}
void aclshmem_barrier_all(Site site) {
  shmem::barrier({__func__, site}, ACLSHMEM_TEAM_WORLD, false);
}
void aclshmem_sync(aclshmem_team_t team, Site site) {
  shmem::barrier({__func__, site}, team, false);
}
void aclshmem_sync_all(Site site) { shmem::barrier({__func__, site}, ACLSHMEM_TEAM_WORLD, false); }
void aclshmemx_barrier_vec(aclshmem_team_t team, Site site) {
  shmem::barrier({__func__, site}, team, true);
}
void aclshmemx_barrier_all_vec(Site site) {
  shmem::barrier({__func__, site}, ACLSHMEM_TEAM_WORLD, true);
}
void aclshmemx_barrier_on_stream(aclshmem_team_t team, void* stream, Site site) {
  shmem::queue_barrier({__func__, site}, team, stream);
}
void aclshmemx_barrier_all_on_stream(void* stream, Site site) {
  shmem::queue_barrier({__func__, site}, ACLSHMEM_TEAM_WORLD, stream);
}
