// GetValue, SetValue and their kin, and the cleaning of the scalar unit's cache.
#include "core/instruction.h"

namespace comm_ops::sim {
namespace {

bool access(Core& core, const Call& call, const View& element, ScalarUse use) {
  Instruction instruction(core, call, Pipe::kS);
  instruction.is_by_kernel = true;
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

}  // namespace

void* scalar_element(const Call& call, const View& element, ScalarUse use) {
  Core& core = enter(call);
  if (!element.is_global() && element.space != Space::kUb) {
    core.fail(
        "invalid-argument", call,
        format("%s reaches only GM and UB, and this tensor lies in %s; DumpTensor can show it",
               call.api, name_of(element.space)));
  }
  if (!access(core, call, element, use)) {
    poison(core.decoy, sizeof core.decoy);
    return core.decoy;
  }
  if (use == ScalarUse::kReference) {
    core.references[core.reference_count++ % core.references.size()] = {call, element, core.calls};
    // The kernel may keep the reference, or take its address.
    if (element.space == Space::kUb) {
      const uint64_t address = expose_address(Space::kUb, element.data - core.ub, element.buffer);
      return reinterpret_cast<void*>(address);
    }
  }
  return element.data;
}

void clean_cache(const Call& call, const void* address, bool entire) {
  Core& core = enter(call);
  Sanitizer* sanitizer = core.machine->sanitizer.get();
  if (sanitizer == nullptr || (address == nullptr && !entire)) return;
  sanitizer->scalar_caches().clean(core.clock.agent(),
                                   entire ? 0 : reinterpret_cast<uintptr_t>(address));
}

}  // namespace comm_ops::sim
