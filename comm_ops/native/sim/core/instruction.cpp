#include "core/instruction.h"

#include <utility>

#include "core/elements.h"
#include "core/territories.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kLargestFlagRead = 4096;

const char* verb_of(AccessKind kind) { return kind == AccessKind::kRead ? "reads" : "writes"; }

std::string kind_of_buffer(const LocalBuffer& buffer) {
  return buffer.space == Space::kUb ? "a UB buffer"
                                    : format("a buffer in %s", name_of(buffer.space));
}

bool runs_in_order(const Machine& machine, Pipe pipe) {
  return pipe == Pipe::kV && (machine.launch.auto_sync || machine.is_a5());
}

}  // namespace

Instruction::Instruction(Core& core, const Call& call, Pipe pipe)
    : Issued{core, call, pipe,
             core.clock.issue(lane_of(pipe), runs_in_order(*core.machine, pipe))} {
  core.machine->tell(&Observer::issued, *this);
}

Instruction::~Instruction() {
  // An instruction that stopped the kernel has read only some of its operands.
  if (!core.machine->scheduler.failed()) core.machine->tell(&Observer::retired, *this);
}

void Instruction::require_aligned(const View& view, const char* role, size_t alignment) {
  if (view.data == nullptr || reinterpret_cast<uintptr_t>(view.data) % alignment == 0) return;
  const std::string where =
      view.is_global() ? "in GM"
                       : format("at byte %td of %s", view.data - core.memories[view.space].data,
                                name_of(view.space));
  core.trap("misaligned", call,
            format("the %s of %s starts %s, %zu bytes past a multiple of %zu", role, call.api,
                   where.c_str(), reinterpret_cast<uintptr_t>(view.data) % alignment, alignment));
}

const char* Instruction::verb(AccessKind kind) const {
  return only_refers_ ? "refers to" : verb_of(kind);
}

bool Instruction::refer_to(const View& element) {
  only_refers_ = true;
  return reach(element, 0, element.element_bytes, AccessKind::kRead) == element.element_bytes;
}

void Instruction::check_local(const View& view, uintptr_t begin, size_t bytes, AccessKind kind) {
  LocalMemory& memory = core.memories[view.space];
  const size_t offset = memory.offset_of(begin);
  const LocalBuffer* buffer = view.buffer;
  if (buffer == nullptr && begin < kNoAddress) {
    core.fail("out-of-bounds", call,
              format("%s %s a LocalTensor that was never given memory", call.api, verb(kind)));
  }
  if (memory.bytes == 0) {
    core.fail("out-of-bounds", call,
              format("%s %s %s, which a vector core does not have", call.api, verb(kind),
                     name_of(view.space)));
  }
  const bool leaves_memory = offset > memory.bytes || bytes > memory.bytes - offset;
  const uintptr_t in_buffer = buffer ? begin - reinterpret_cast<uintptr_t>(buffer->data) : 0;
  if (buffer && in_buffer < buffer->bytes && in_buffer + bytes > buffer->room &&
      buffer->room < buffer->bytes) {
    core.report({"ub-overflow",
                 leaves_memory ? Severity::kFatal : Severity::kError,
                 format("%s overflow: InitBuffer reserved %u bytes where %s had %u left, and %s %s "
                        "bytes %lu..%lu of them",
                        name_of(view.space), buffer->bytes,
                        leaves_memory ? name_of(view.space) : "its pool", buffer->room, call.api,
                        verb(kind), in_buffer, in_buffer + bytes),
                 {core.place({"InitBuffer", buffer->declared}), core.place(call)},
                 {kCoreMemorySubject}});
  }
  if (leaves_memory) {
    core.fail("out-of-bounds", call,
              format("%s %s bytes %ld..%ld of %s, which has %zu", call.api, verb(kind),
                     static_cast<long>(offset), static_cast<long>(offset + bytes),
                     name_of(view.space), memory.bytes));
  }
  memory.poison_fresh(offset + bytes);
  flow.reads_given_back = false;
  if (buffer && core.machine->sanitizer && !only_refers_) check_buffer(*buffer, begin, bytes, kind);
}

void Instruction::check_buffer(const LocalBuffer& buffer, uintptr_t begin, size_t bytes,
                               AccessKind kind) {
  const auto first = static_cast<long>(begin - reinterpret_cast<uintptr_t>(buffer.data));
  if (first < 0 || first + bytes > buffer.bytes) {
    Finding finding = {"out-of-bounds",
                       Severity::kError,
                       format("%s %s bytes %ld..%ld of %s that has %u", call.api, verb(kind), first,
                              first + bytes, kind_of_buffer(buffer).c_str(), buffer.bytes),
                       {core.place(call), core.place({"InitBuffer", buffer.declared})},
                       {kCoreMemorySubject}};
    finding.steers = pipe == Pipe::kS && kind == AccessKind::kRead;
    core.report(std::move(finding));
  }
  if (buffer.is_given_back()) check_given_back(buffer, begin, bytes, kind);
}

// A freed tensor keeps its values until its memory has a new owner. The sanitizer sees to it that
// the next owner does not overtake the read.
void Instruction::check_given_back(const LocalBuffer& buffer, uintptr_t begin, size_t bytes,
                                   AccessKind kind) {
  const auto owns_the_bytes = [&](const LocalBuffer& other) {
    const auto start = reinterpret_cast<uintptr_t>(other.data);
    const bool has_been_used = other.state != LocalBuffer::kIdle || other.allocated.site.line != 0;
    return &other != &buffer && other.arena != nullptr && has_been_used && start < begin + bytes &&
           begin < start + other.bytes;
  };
  flow.reads_given_back = kind == AccessKind::kRead &&
                          std::none_of(core.buffers.begin(), core.buffers.end(), owns_the_bytes);
  core.report({"use-after-free",
               flow.reads_given_back ? Severity::kWarning : Severity::kError,
               format("%s %s a tensor that was given back%s", call.api, verb(kind),
                      flow.reads_given_back ? "; nothing can have overwritten it this time" : ""),
               {core.place(call), core.place(buffer.freed)},
               {kCoreMemorySubject}});
}

bool Instruction::fits_padding(uintptr_t begin, size_t bytes) const {
  const Region* origin = core.machine->regions.origin_of(begin);
  return origin && begin >= origin->begin && begin + bytes <= origin->end + origin->padding;
}

void Instruction::report_stray(Severity severity, uintptr_t begin, size_t bytes, AccessKind kind) {
  const Regions& regions = core.machine->regions;
  Finding finding = {"out-of-bounds",
                     severity,
                     format("%s %s %s", call.api, verb(kind),
                            regions.describe_stray(begin, begin + bytes).c_str()),
                     {core.place(call)}};
  if (const Region* origin = regions.origin_of(begin)) {
    finding.subjects = {origin->subject()};
    finding.window_need = origin->window_need(begin, begin + bytes);
  }
  if (kind != AccessKind::kRead || only_refers_) finding.subjects.push_back(kLostStoreSubject);
  finding.steers = pipe == Pipe::kS && kind == AccessKind::kRead;
  core.report(std::move(finding));
}

size_t Instruction::check_global(const View& view, uintptr_t begin, size_t bytes, AccessKind kind) {
  const Regions& regions = core.machine->regions;
  if (region_ == nullptr || begin < region_->begin || begin >= region_->end) {
    region_ = regions.holding(begin);
  }
  const size_t present = region_ ? std::min(bytes, region_->end - begin) : 0;
  if (present == bytes) return bytes;

  const bool reads = kind == AccessKind::kRead;
  // Allocations are padded to whole blocks, and kernels rely on it to load a tail with DataCopy.
  if (reads && region_ && !only_refers_ && !(is_unstoppable && flow.every_element_counts) &&
      bytes - present <= -(region_->end - region_->begin) % kBlockBytes) {
    flow.overhang = bytes - present;
    return present;
  }
  const Region* origin = regions.origin_of(begin);
  const bool has_memory = origin && origin->has_memory_at(begin, begin + bytes);
  if ((!reads || only_refers_) && fits_padding(begin, bytes) && (has_memory || !is_unstoppable)) {
    // A reference is judged by the load or store that is made through it.
    if (only_refers_ && has_memory) return bytes;
    // Also with the sanitizer off, since no guard sees a store that is dropped.
    core.machine->findings.add(
        {"padding-store",
         Severity::kWarning,
         format("%s %s %s: the rest is the padding that rounds it up to 32 bytes", call.api,
                verb(kind), regions.describe_stray(begin, begin + bytes).c_str()),
         {core.place(call)}});
    return present;
  }

  // The kernel's own store would overwrite the host's memory, and its load may find none.
  const bool harms_host = is_unstoppable && (!reads || (Territories::hold(begin) && !has_memory));
  const bool stops = harms_host || (!core.machine->sanitizer && !(reads && region_));
  report_stray(stops ? Severity::kFatal : Severity::kError, begin, bytes, kind);
  if (!reads || only_refers_) return present;
  const size_t size = std::max<size_t>(view.element_bytes, 1);
  flow.garbage.push_back({present / size, (bytes + size - 1) / size, call});
  // A core may poll there for ever.
  if (present == 0 && origin) {
    core.laps.note_touch(begin, bytes);
    let_others_run(*origin, begin, true);
  }
  return present;
}

void Instruction::let_others_run(const Region& region, uintptr_t begin, bool may_be_flag) {
  if (!std::exchange(may_pause, false)) return;
  core.last_read = &region;
  core.machine->scheduler.before_global_read(core, call, region.position_of(begin), may_be_flag);
}

size_t Instruction::reach(const View& view, size_t offset, size_t bytes, AccessKind kind) {
  const uintptr_t begin = reinterpret_cast<uintptr_t>(view.data) + offset;
  if (bytes == 0) return 0;
  if (!view.is_global()) {
    check_local(view, begin, bytes, kind);
    return bytes;
  }
  const size_t present = check_global(view, begin, bytes, kind);
  if (present == 0 || region_ == nullptr) return present;
  if (region_->is_window()) {
    region_->group->windows.note_use();
    work.crosses_ranks = true;
  }
  if (kind == AccessKind::kRead && !only_refers_) {
    if (region_->is_window()) region_->group->traffic.fetch(core, begin, present);
    const bool is_small = std::max(bytes, total_read_bytes) <= kLargestFlagRead;
    const bool may_be_flag = is_small && region_->role != Role::kInput;
    flow.may_read_flag = is_small && (region_->is_window() || !is_floating(view.type));
    let_others_run(*region_, begin, may_be_flag);
    if (may_be_flag) core.signals.note_read(view.data + offset, present);
  }
  return present;
}

void Instruction::touch(const View& view, size_t offset, size_t bytes, AccessKind kind, int operand,
                        const uint8_t* incoming) {
  if (work.ranges++ == 0) type = view.type;
  core.laps.note_touch(reinterpret_cast<uintptr_t>(view.data) + offset, bytes);
  const Range range(view, offset, bytes, view.is_global() ? region_ : nullptr);
  core.machine->tell(&Observer::touched, *this, Touch{range, kind, operand, incoming});
}

size_t Instruction::read(const View& view, size_t offset, size_t bytes, int operand) {
  const size_t present = reach(view, offset, bytes, AccessKind::kRead);
  work.read_bytes += present;
  if (present > 0) touch(view, offset, present, AccessKind::kRead, operand, nullptr);
  return present;
}

size_t Instruction::write(const View& view, size_t offset, size_t bytes, const uint8_t* incoming,
                          AccessKind kind) {
  Machine& machine = *core.machine;
  const size_t present = reach(view, offset, bytes, kind);
  if (present == 0) return 0;
  work.written_bytes += present;
  if (view.element_bits != 0) work.written_elements += present * 8 / view.element_bits;
  if (view.is_global()) {
    core.show_present();
    if (is_by_kernel) {
      core.coming_store = {view.data, present, region_, hash_of_bytes(view.data, present)};
    }
  }
  touch(view, offset, present, kind, 0, incoming);
  if (!view.is_global() || is_by_kernel) return present;
  const uintptr_t begin = reinterpret_cast<uintptr_t>(view.data) + offset;
  const bool is_news = kind != AccessKind::kWrite || incoming == nullptr ||
                       core.signals.is_news(begin, incoming, present);
  if (is_news) machine.scheduler.note_global_write();
  if (!region_->is_window()) return present;

  Windows& windows = region_->group->windows;
  if (kind == AccessKind::kWrite) {
    windows.note_write(begin, present, is_news);
  } else if (incoming != nullptr) {
    windows.note_atomic(begin, incoming, present, core.atomic, core.atomic_type);
  } else {
    core.fail("unsupported", call,
              format("the simulator cannot run %s with atomic add into a window", call.api));
  }
  return present;
}

void finish_store(Core& core) {
  const ComingStore store = *std::exchange(core.coming_store, std::nullopt);
  const auto begin = reinterpret_cast<uintptr_t>(store.data);
  if (Sanitizer* sanitizer = core.machine->sanitizer.get()) sanitizer->store_made(core, store);
  const bool is_news = core.signals.is_news(begin, store.data, store.bytes);
  if (is_news) core.machine->scheduler.note_global_write();
  if (store.region->is_window())
    store.region->group->windows.note_write(begin, store.bytes, is_news);
}

bool announce_access(const Call& call, Pipe pipe, AccessKind kind, const Rows& rows) {
  Core& core = enter(call);
  const View view = {static_cast<uint8_t*>(const_cast<void*>(rows.data)), nullptr,
                     ElementType::kOther, 1,
                     core.memories.space_of(reinterpret_cast<uintptr_t>(rows.data))};
  const bool dense = rows.pitch == rows.bytes;
  const size_t bytes = dense ? rows.bytes * rows.count : rows.bytes;

  Instruction instruction(core, call, pipe);
  instruction.total_read_bytes = SIZE_MAX;
  instruction.flow.may_poll = false;
  instruction.flow.every_element_counts = true;
  for (size_t row = 0; row < (dense ? 1 : rows.count); ++row) {
    const size_t present = kind == AccessKind::kRead
                               ? instruction.read(view, row * rows.pitch, bytes)
                               : instruction.write(view, row * rows.pitch, bytes, nullptr, kind);
    if (present == bytes) continue;
    const auto begin = reinterpret_cast<uintptr_t>(view.data) + row * rows.pitch;
    const bool sanitizes = core.machine->sanitizer != nullptr;
    if (kind != AccessKind::kRead && sanitizes && instruction.fits_padding(begin, bytes)) continue;
    // Unlike a copy, the caller cannot go on with part of a row.
    instruction.report_stray(sanitizes ? Severity::kError : Severity::kFatal, begin, bytes, kind);
    return false;
  }
  return true;
}

}  // namespace comm_ops::sim
