#include "core/regions.h"

#include "core/findings.h"

namespace comm_ops::sim {

std::string Region::describe(uintptr_t from, uintptr_t to) const {
  return format("bytes %ld..%ld of %s", static_cast<long>(from - begin),
                static_cast<long>(to - begin), name.c_str());
}

void Regions::add(const GlobalBuffer& buffer, RankGroup* group) {
  if (buffer.data == nullptr) return;
  const auto begin = reinterpret_cast<uintptr_t>(buffer.data);
  regions_.push_back(
      {buffer.name, begin, begin + buffer.bytes, buffer.role, group, regions_.size() + 1});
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

std::string Regions::describe_stray(uintptr_t begin, uintptr_t end) const {
  constexpr uintptr_t kNearby = uintptr_t{1} << 26;
  const Region* nearest = holding(begin);
  uintptr_t least = nearest ? 0 : kNearby;
  for (const Region& region : regions_) {
    const uintptr_t distance = begin < region.begin ? region.begin - begin : begin - region.end;
    if (distance < least) {
      least = distance;
      nearest = &region;
    }
  }
  if (nearest != nullptr) {
    return nearest->describe(begin, end) + format(", which has %lu", nearest->end - nearest->begin);
  }
  return format("%lu bytes at %#lx, %s", end - begin, begin,
                begin < kNearby ? "through a null pointer or a tensor without SetGlobalBuffer"
                                : "far from every argument of the kernel");
}

}  // namespace comm_ops::sim
