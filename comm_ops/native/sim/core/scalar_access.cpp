// GetValue, SetValue and their kin, and the cleaning of the scalar unit's cache.
#include <cstring>
#include <utility>

#include "core/instruction.h"

namespace comm_ops::sim {
namespace {

bool access(Core& core, const Call& call, const View& element, ScalarUse use, bool may_pause) {
  Instruction instruction(core, call, Pipe::kS);
  instruction.may_pause = may_pause;
  instruction.flow.every_element_counts = true;
  instruction.flow.through_cache = element.is_global() && use <= ScalarUse::kReference;
  const size_t bytes = element.element_bytes;
  switch (use) {
    case ScalarUse::kWrite:
    case ScalarUse::kUncachedWrite:
      return instruction.write(element, 0, bytes) == bytes;
    case ScalarUse::kReference:
      return instruction.refer_to(element);
    default:
      return instruction.read(element, 0, bytes) == bytes;
  }
}

uint64_t bits_at(const View& element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element.data, std::min<size_t>(element.element_bytes, sizeof bits));
  return bits;
}

}  // namespace

void* scalar_element(const Call& call, const View& element, ScalarUse use) {
  Core& core = enter(call);
  if (!access(core, call, element, use, true)) {
    poison(core.decoy, sizeof core.decoy);
    return core.decoy;
  }
  if (use == ScalarUse::kReference) core.open_reference = {call, element, bits_at(element)};
  return element.data;
}

void settle_reference(Core& core) {
  const OpenReference reference = *std::exchange(core.open_reference, std::nullopt);
  const bool changed = bits_at(reference.element) != reference.old_bits;
  access(core, reference.call, reference.element, changed ? ScalarUse::kWrite : ScalarUse::kRead,
         false);
}

void clean_cache(const Call& call, const void* address, bool entire, bool unseen) {
  Core& core = enter(call);
  Machine& machine = *core.machine;
  const uintptr_t line = reinterpret_cast<uintptr_t>(address) / kCacheLineBytes * kCacheLineBytes;
  if (machine.sanitizer)
    machine.sanitizer->scalar_caches().clean(core.clock.agent(), entire ? 0 : line);
  const Region* region = machine.regions.holding(reinterpret_cast<uintptr_t>(address));

  // This call is all that shows of a flag that is stored and polled through a plain pointer.
  if (region != nullptr && region->is_window()) {
    region->group->windows.note_unseen_writes(line);
    region->group->traffic.fetch(core, line, kCacheLineBytes);
  } else if (region != nullptr && unseen && machine.sanitizer) {
    machine.sanitizer->mark_written(std::max(line, region->begin),
                                    std::min(line + kCacheLineBytes, region->end));
  }
  machine.scheduler.before_global_read(core, line, true);
  if (region == nullptr) return;
  const uintptr_t begin = std::max(line, region->begin);
  core.signals.note_read(reinterpret_cast<const uint8_t*>(begin),
                         std::min(line + kCacheLineBytes, region->end) - begin);
}

}  // namespace comm_ops::sim
