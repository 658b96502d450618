#include "core/regions.h"

#include <algorithm>

#include "core/rank_group.h"
#include "core/territories.h"

namespace comm_ops::sim {
namespace {

// How far an offset is believed to lead from an object that lies among the host's other memory.
constexpr uintptr_t kNearby = uintptr_t{1} << 26;

}  // namespace

bool Region::has_memory_at(uintptr_t from, uintptr_t to) const {
  constexpr size_t kMargin = Territories::kMarginBytes;
  return Territories::hold(begin) && from >= begin - kMargin && to <= end + kMargin;
}

uint64_t Region::window_need(uintptr_t from, uintptr_t to) const {
  const bool can_grow = is_window() && !group->windows.is_heap();
  return can_grow && from >= begin && to > end ? to - begin : 0;
}

std::string Region::describe(uintptr_t from, uintptr_t to) const {
  return format("bytes %ld..%ld of %s", static_cast<long>(from - begin),
                static_cast<long>(to - begin), name.c_str());
}

void Regions::add(const GlobalBuffer& buffer, RankGroup* group) {
  if (buffer.data == nullptr) return;
  const auto begin = reinterpret_cast<uintptr_t>(buffer.data);
  regions_.push_back({buffer.name, begin, begin + buffer.bytes, buffer.role, group,
                      regions_.size() + 1, buffer.padding, buffer.defect});
}

void Regions::add_system_workspace(const Launch& launch) {
  if (launch.system_workspace == nullptr) return;
  // The kernel's own workspace follows it at once. An address near that has come from there.
  const bool is_followed =
      std::any_of(launch.arguments.begin(), launch.arguments.end(),
                  [&](const GlobalBuffer& each) { return launch.follows_system_workspace(each); });
  add({"the system workspace", launch.system_workspace,
       launch.system_workspace_bytes / (is_followed ? 2 : 1), Role::kInput});
  system_workspace_ = regions_.size();
}

const Region* Regions::holding(uintptr_t address) const {
  const Region* best = nullptr;
  for (const Region& region : regions_) {
    if (address < region.begin || address >= region.end) continue;
    // Arguments may alias: take the one that reaches furthest, and an output before an input.
    if (best == nullptr || region.end > best->end ||
        (region.end == best->end && best->role == Role::kInput)) {
      best = &region;
    }
  }
  return best;
}

const Region* Regions::origin_of(uintptr_t address) const {
  if (const Region* region = holding(address)) return region;
  const Region* nearest = nullptr;
  double least = 1;
  for (const Region& region : regions_) {
    const bool is_before = address < region.begin;
    const double reach = !Territories::hold(region.begin) ? kNearby
                         : is_before                      ? Territories::kReachBefore
                                                          : Territories::kReachAfter;
    const double distance = (is_before ? region.begin - address : address - region.end) / reach;
    if (distance >= least) continue;
    least = distance;
    nearest = &region;
  }
  return nearest;
}

bool Regions::is_read_only(uintptr_t begin, uintptr_t end) const {
  return std::none_of(regions_.begin(), regions_.end(), [&](const Region& region) {
    const bool takes_stores = region.role != Role::kInput || region.number == system_workspace_;
    return takes_stores && region.begin <= begin && end <= region.end;
  });
}

std::string Regions::describe_stray(uintptr_t begin, uintptr_t end) const {
  if (const Region* origin = origin_of(begin)) {
    if (!origin->defect.empty()) return origin->describe(begin, end) + ", which " + origin->defect;
    constexpr uint64_t kMebibyte = 1 << 20;
    const uint64_t bytes = origin->end - origin->begin, need = origin->window_need(begin, end);
    const std::string text = origin->describe(begin, end) + format(", which has %lu", bytes);
    if (need == 0) return text;
    return text + format(
                      ": this needs a window of %lu bytes, so HCCL_BUFFSIZE of at least %lu MB, "
                      "but it is %lu",
                      need, (need + kMebibyte - 1) / kMebibyte, bytes / kMebibyte);
  }
  return format("%lu bytes at %#lx, %s", end - begin, begin,
                begin < kNearby ? "through a null pointer or a tensor without SetGlobalBuffer"
                                : "far from every argument of the kernel");
}

}  // namespace comm_ops::sim
