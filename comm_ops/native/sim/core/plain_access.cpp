// Loads and stores through plain pointers and references. Kernels are compiled with
// -fsanitize=thread, so GCC calls a function before each. Those are here, in place of TSan's.
#include <link.h>

#include <cstring>
#include <unordered_map>

#include "core/addresses.h"
#include "core/code_lines.h"
#include "core/instruction.h"
#include "core/machine.h"
#include "core/small_pointers.h"

namespace comm_ops::sim {
namespace {

// Enough to get from the operators of `half` to the kernel's own line.
constexpr int kCallersKept = 5;
// An access by this name may belong to a `tensor(i)` that is at most this many calls old.
constexpr uint64_t kLifeOfReference = 8;

// As x86-64 and aarch64 both lay it out.
struct FrameRecord {
  const FrameRecord* caller;
  uintptr_t return_address;
};

struct Span {
  uintptr_t begin = 0;
  uintptr_t bytes = 0;

  bool holds(uintptr_t address) const { return address - begin < bytes; }
};

// A core's stack is aligned to its size.
inline bool on_same_stack(const void* a, const void* b) {
  return (reinterpret_cast<uintptr_t>(a) ^ reinterpret_cast<uintptr_t>(b)) < Worker::kStackBytes;
}

// The code, constants or variables of a library that hold the address, or this thread's variables.
// Empty if there are none.
Span part_of_program(uintptr_t address) {
  thread_local std::vector<Span> known;
  for (const Span& span : known) {
    if (span.holds(address)) return span;
  }
  Span found = {address, 0};
  const auto search = [](dl_phdr_info* library, size_t, void* result) {
    Span& wanted = *static_cast<Span*>(result);
    for (int i = 0; i < library->dlpi_phnum; ++i) {
      const auto& segment = library->dlpi_phdr[i];
      Span span;
      if (segment.p_type == PT_LOAD) span = {library->dlpi_addr + segment.p_vaddr, segment.p_memsz};
      if (segment.p_type == PT_TLS && library->dlpi_tls_data != nullptr) {
        span = {reinterpret_cast<uintptr_t>(library->dlpi_tls_data), segment.p_memsz};
      }
      if (!span.holds(wanted.begin)) continue;
      wanted = span;
      return 1;
    }
    return 0;
  };
  if (dl_iterate_phdr(search, &found) != 0) known.push_back(found);
  return found;
}

struct KnownSite {
  Site site;
  bool may_use_small_pointers;
};

const KnownSite& site_of(FrameRecord frame) {
  const Span code = part_of_program(frame.return_address);
  uintptr_t instructions[kCallersKept];
  int count = 0;
  uint64_t key = 0;
  for (; count < kCallersKept && code.holds(frame.return_address); frame = *frame.caller) {
    instructions[count++] = frame.return_address - 1;
    key = (key + frame.return_address) * 0x9e3779b97f4a7c15;
    if (!on_same_stack(frame.caller, &frame)) break;
  }
  thread_local std::unordered_map<uint64_t, KnownSite> sites;
  if (const auto known = sites.find(key); known != sites.end()) return known->second;
  const KnownSite site = {site_in_code(instructions, count),
                          may_use_small_pointers(instructions[0])};
  return sites.emplace(key, site).first->second;
}

const Reference* reference_to(const Core& core, const uint8_t* data) {
  const Reference* latest = nullptr;
  for (const Reference& each : core.references) {
    const bool fits = data != nullptr && each.element.data == data &&
                      core.calls - each.made_at < kLifeOfReference;
    if (fits && (latest == nullptr || each.made_at > latest->made_at)) latest = &each;
  }
  return latest;
}

// A small pointer may also be a null pointer into GM. That is likely if the kernel was given one,
// and has never asked for the address of the buffer that it would hit.
void warn_if_null(Core& core, const Call& call, uintptr_t offset) {
  const std::vector<GlobalBuffer>& arguments = core.machine->launch.arguments;
  const auto absent = std::find_if(arguments.begin(), arguments.end(),
                                   [](const GlobalBuffer& each) { return each.is_absent; });
  if (absent == arguments.end()) return;
  bool hits_a_buffer = false;
  for (const LocalBuffer& buffer : core.buffers) {
    if (offset - (buffer.data - core.ub) >= buffer.bytes) continue;
    if (buffer.is_exposed) return;
    hits_a_buffer = true;
  }
  if (!hits_a_buffer) return;
  core.report(Severity::kWarning, "null-pointer", call,
              format("a plain pointer with the value %lu is taken as that byte of UB, but may have "
                     "come from an argument that is null in this call, such as %s",
                     offset, absent->name.c_str()));
}

// `is_whole` says that the bytes are one number, and not a structure, which may have padding.
__attribute__((noinline)) void announce_plain(const void* pointer, size_t bytes, AccessKind kind,
                                              bool is_whole, FrameRecord frame) {
  if (running_core == nullptr || bytes == 0) return;
  Core& core = *running_core;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (Span{reinterpret_cast<uintptr_t>(&core), sizeof core}.holds(address)) return;
  View view = {static_cast<uint8_t*>(const_cast<void*>(pointer)), nullptr, ElementType::kOther, 1};
  const bool is_small = address < core.ub_bytes;
  if (!is_small && !points_near_ub(core, address)) {
    view.space = Space::kGm;
    if (!core.machine->regions.holding(address) && part_of_program(address).bytes != 0) return;
  }

  Call call = {"a plain pointer", Site("", 0)};
  if (const Reference* reference = reference_to(core, without_mirror(core, view.data))) {
    call = reference->call;
    view = reference->element;
  } else {
    const KnownSite& known = site_of(frame);
    call.site = known.site;
    // A null pointer goes on to crash.
    if (is_small &&
        (!known.may_use_small_pointers || (core.null_context && kind == AccessKind::kRead)))
      return;
    if (is_small) {
      warn_if_null(core, call, address);
      core.all_ub_is_exposed = core.has_small_pointer = true;
      core.small_pointer_call = core.calls + 1;
    }
    if (!view.is_global()) resolve_in_ub(view);
  }

  enter_plainly(core, call, kind);
  Instruction instruction(core, call, Pipe::kS);
  instruction.flow.every_element_counts = is_whole;
  instruction.flow.through_cache = view.is_global();
  instruction.is_by_kernel = instruction.is_unstoppable = true;
  kind == AccessKind::kRead ? instruction.read(view, 0, bytes) : instruction.write(view, 0, bytes);
}

// Nearly all accesses are to the stack, and end here.
__attribute__((always_inline)) inline void note_plain(const void* pointer, size_t bytes,
                                                      AccessKind kind, bool is_whole) {
  const auto* frame = static_cast<const FrameRecord*>(__builtin_frame_address(0));
  if (!on_same_stack(pointer, frame)) announce_plain(pointer, bytes, kind, is_whole, *frame);
}

// The C library knows nothing of small pointers.
void* on_host(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const Core* core = running_core;
  const bool is_small = core && core->has_small_pointer && address < core->ub_bytes;
  return is_small ? core->ub + address : const_cast<void*>(pointer);
}

}  // namespace

Site site_of_call(const void* return_address) {
  thread_local std::unordered_map<const void*, Site> sites;
  if (const auto known = sites.find(return_address); known != sites.end()) return known->second;
  const uintptr_t instruction = reinterpret_cast<uintptr_t>(return_address) - 1;
  return sites.emplace(return_address, site_in_code(&instruction, 1)).first->second;
}

#pragma GCC visibility push(default)
extern "C" {

#define COMM_OPS_PLAIN_ACCESSES(bytes)                          \
  void __tsan_read##bytes(void* pointer) {                      \
    note_plain(pointer, bytes, AccessKind::kRead, bytes <= 8);  \
  }                                                             \
  void __tsan_write##bytes(void* pointer) {                     \
    note_plain(pointer, bytes, AccessKind::kWrite, bytes <= 8); \
  }
COMM_OPS_PLAIN_ACCESSES(1)
COMM_OPS_PLAIN_ACCESSES(2)
COMM_OPS_PLAIN_ACCESSES(4)
COMM_OPS_PLAIN_ACCESSES(8)
COMM_OPS_PLAIN_ACCESSES(16)
#undef COMM_OPS_PLAIN_ACCESSES

void __tsan_read_range(void* pointer, size_t bytes) {
  note_plain(pointer, bytes, AccessKind::kRead, false);
}
void __tsan_write_range(void* pointer, size_t bytes) {
  note_plain(pointer, bytes, AccessKind::kWrite, false);
}

// sim/views.h sends a kernel's memcpy, memmove and memset here.
void* comm_ops_sim_memmove(void* target, const void* source, size_t bytes) {
  note_plain(target, bytes, AccessKind::kWrite, false);
  note_plain(source, bytes, AccessKind::kRead, false);
  std::memmove(on_host(target), on_host(source), bytes);
  return target;
}
void* comm_ops_sim_memset(void* target, int value, size_t bytes) {
  note_plain(target, bytes, AccessKind::kWrite, false);
  std::memset(on_host(target), value, bytes);
  return target;
}

// GCC reads the guard of a function's static variable with this.
uint8_t __tsan_atomic8_load(const volatile void* guard, int) {
  return __atomic_load_n(static_cast<const volatile uint8_t*>(guard), __ATOMIC_ACQUIRE);
}

// TSan keeps its own books with these, which say nothing about UB or GM.
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit(void*) {}
void __tsan_vptr_update(void*, void*) {}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace comm_ops::sim
