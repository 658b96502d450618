// Addresses in a core's own memory, as the chip counts them and as the host has them.
#include "core/addresses.h"

#include <utility>

#include "core/machine.h"
#include "core/territories.h"
#include "sim/ub_distances.h"

namespace comm_ops::sim {
namespace {

// So far that the difference of two pointers is right in 32 bits, even after a division by 256.
constexpr int kMirrorShift = 40;
// They end below the territories of GM. Any further buffers share them.
constexpr int kMirrorCount = 30;
constexpr uintptr_t kNearUb = 1 << 30;

// A core's thread keeps its UB from launch to launch, and these with it.
thread_local uint32_t mapped_mirrors = 0;

// 0, which is UB itself, if something else lies at the mirror's place.
uint8_t choose_mirror(const Core& core, const LocalBuffer& buffer) {
  const auto is_it = [&](const LocalBuffer& each) { return &each == &buffer; };
  const auto found = std::find_if(core.buffers.begin(), core.buffers.end(), is_it);
  const int mirror = 1 + std::distance(core.buffers.begin(), found) % kMirrorCount;
  if ((mapped_mirrors >> mirror & 1) != 0) return mirror;
  uint8_t* place = core.ub + (uintptr_t(mirror) << kMirrorShift);
  const size_t bytes = LocalMemories::mapped_bytes_of_a_space();
  if (!map_exactly_at(place, bytes) || !mirror_pages(core.ub, bytes, place)) return 0;
  mapped_mirrors |= 1u << mirror;
  return mirror;
}

// Nothing for an address that is near neither UB nor a mirror.
std::optional<int> mirror_near(const Core& core, uintptr_t address) {
  const uintptr_t distance = address - reinterpret_cast<uintptr_t>(core.ub) + kNearUb;
  const uintptr_t mirror = distance >> kMirrorShift;
  const bool exists =
      mirror == 0 || (mirror <= kMirrorCount && (mapped_mirrors >> mirror & 1) != 0);
  if (!exists || distance - (mirror << kMirrorShift) >= 2 * kNearUb) return std::nullopt;
  return mirror;
}

// The buffer that a plain pointer must have come from. Null if it may lead anywhere.
LocalBuffer* buffer_reached_at(Core& core, int mirror, const uint8_t* pointer) {
  if (mirror == 0 && core.all_ub_is_exposed) return nullptr;
  LocalBuffer* best = nullptr;
  // A buffer that holds the byte and may be used, else one that holds it, else the nearest.
  const auto misfit = [&](const LocalBuffer& buffer) -> size_t {
    if (pointer < buffer.data) return 2 + (buffer.data - pointer);
    if (pointer >= buffer.data + buffer.bytes) return 2 + (pointer - buffer.data - buffer.bytes);
    return buffer.is_given_back();
  };
  for (LocalBuffer& buffer : core.buffers) {
    if (!buffer.is_exposed || (mirror != 0 && buffer.mirror != mirror)) continue;
    if (best == nullptr || misfit(buffer) <= misfit(*best)) best = &buffer;
  }
  return best;
}

}  // namespace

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
  Core& core = *running_core;
  const auto in_ub = reinterpret_cast<uint64_t>(local_data(space, address));
  if (buffer == nullptr) {
    core.all_ub_is_exposed = true;
    return in_ub;
  }
  if (!std::exchange(buffer->is_exposed, true) && core.machine->sanitizer &&
      !core.keeps_ub_distances) {
    buffer->mirror = choose_mirror(core, *buffer);
  }
  return in_ub + (uint64_t{buffer->mirror} << kMirrorShift);
}

void keep_ub_distances() { running_core->keeps_ub_distances = true; }

bool points_near_ub(const Core& core, uintptr_t address) {
  return mirror_near(core, address).has_value();
}

uint8_t* without_mirror(const Core& core, uint8_t* pointer) {
  const uintptr_t mirror = mirror_near(core, reinterpret_cast<uintptr_t>(pointer)).value_or(0);
  return pointer - (mirror << kMirrorShift);
}

void resolve_in_ub(View& view) {
  Core& core = *running_core;
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  if (address <= UINT32_MAX) {
    view.data = local_data(Space::kUb, address);
  } else {
    view.data = without_mirror(core, view.data);
    view.buffer = buffer_reached_at(core, mirror_near(core, address).value_or(0), view.data);
  }
}

void check_placement(const Call& call, Space space, uint64_t offset, uint64_t bytes) {
  Core& core = enter(call);
  if (space == Space::kGm) core.fail("invalid-argument", call, "a LocalTensor cannot lie in GM");
  const LocalMemory& memory = core.memories[space];
  // Both kinds of core may make the tensor. Only its use is wrong on a core without that memory.
  if (memory.bytes == 0 || offset + bytes <= memory.bytes) return;
  // As with InitBuffer, only an access to the excess is an error.
  core.report(Severity::kWarning, "ub-overflow", call,
              format("%s overflow: the tensor takes bytes %lu..%lu, but %s has %zu", name_of(space),
                     offset, offset + bytes, name_of(space), memory.bytes));
}

}  // namespace comm_ops::sim
