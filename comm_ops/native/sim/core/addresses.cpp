// Addresses in a core's own memory, as the chip counts them and as the host has them.
#include "core/addresses.h"

#include "core/machine.h"

namespace comm_ops::sim {

uint8_t* local_data(Space space, uint32_t address) {
  // Offsets into a tensor without memory stay near null, where they are recognised.
  if (address - kNoAddress < kNoAddress / 2) {
    return reinterpret_cast<uint8_t*>(uintptr_t{address - kNoAddress});
  }
  // A kernel that fills in a TBuffAddr need not set its position.
  const LocalMemory& memory = running_core->memories[space == Space::kGm ? Space::kUb : space];
  return memory.data + static_cast<int32_t>(address);
}

uint64_t expose_address(Space space, uint64_t address, LocalBuffer* buffer) {
  if (space != Space::kUb) return address;
  (buffer ? buffer->is_exposed : running_core->all_ub_is_exposed) = true;
  return reinterpret_cast<uint64_t>(local_data(space, address));
}

LocalBuffer* buffer_reached_at(Core& core, const uint8_t* pointer) {
  if (core.all_ub_is_exposed) return nullptr;
  LocalBuffer* best = nullptr;
  // A buffer that holds the byte and may be used, else one that holds it, else the nearest.
  const auto misfit = [&](const LocalBuffer& buffer) -> size_t {
    if (pointer < buffer.data) return 2 + (buffer.data - pointer);
    if (pointer >= buffer.data + buffer.bytes) return 2 + (pointer - buffer.data - buffer.bytes);
    return buffer.is_given_back();
  };
  for (LocalBuffer& buffer : core.buffers) {
    if (buffer.is_exposed && (best == nullptr || misfit(buffer) <= misfit(*best))) best = &buffer;
  }
  return best;
}

void resolve_in_ub(View& view) {
  Core& core = *running_core;
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  if (address <= UINT32_MAX) {
    view.data = local_data(Space::kUb, address);
  } else {
    view.buffer = buffer_reached_at(core, view.data);
  }
}

void check_placement(const Call& call, Space space, uint64_t offset, uint64_t bytes) {
  Core& core = enter(call);
  if (space == Space::kGm) core.fail("invalid-argument", call, "a LocalTensor cannot lie in GM");
  const LocalMemory& memory = core.memories[space];
  // Both kinds of core may make the tensor. Only its use is wrong on a core without that memory.
  if (memory.bytes == 0 || offset + bytes <= memory.bytes) return;
  core.fail("ub-overflow", call,
            format("%s overflow: the tensor takes bytes %lu..%lu, but %s has %zu", name_of(space),
                   offset, offset + bytes, name_of(space), memory.bytes));
}

}  // namespace comm_ops::sim
