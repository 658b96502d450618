#include "core/scratch_space.h"

#include <set>

#include "core/narrowing.h"

namespace comm_ops::sim {
namespace {

// CANN keeps the end of UB for one message to the cube core.
constexpr size_t kMessageBytes = 128;
constexpr uint32_t kReservedUbBytes = 8192;

struct PipeContents : BufferSource {
  static const Arena& arena_of(const BufferSource& pipe) { return pipe.*&PipeContents::arena_; }
};

// Findings keep the pointer, so the text must last.
const char* scratch_name(const char* api) {
  static thread_local auto& names = *new std::set<std::string>;
  return names.insert(format("%s's scratch space", api)).first->c_str();
}

}  // namespace

FreeUb free_ub_of(const Core& core) {
  const uint32_t taken = PipeContents::arena_of(*core.pipe).next(Space::kUb);
  const uint32_t end = core.ub_bytes - kMessageBytes;
  return {taken, taken < end ? end - taken : 0};
}

FreeUb free_ub(const Call& call) {
  Core& core = enter(call);
  if (core.pipe == nullptr) core.fail("queue-misuse", call, "PopStackBuffer needs a TPipe");
  return free_ub_of(core);
}

void report_too_small(Core& core, const Call& call, const View& scratch, size_t needed,
                      size_t present, bool is_given) {
  std::vector<Place> related;
  if (scratch.buffer) related = {core.place({"InitBuffer", scratch.buffer->declared})};
  core.trap("scratch-too-small", call,
            format(is_given ? "%s needs %zu bytes of scratch here, but its buffer has %zu"
                            : "%s needs %zu bytes of scratch here and is given no buffer, "
                              "but InitBuffer has left only %zu bytes of UB free",
                   call.api, needed, present),
            related);
}

void report_scratch_on_operand(Core& core, const Call& call) {
  core.report(Severity::kError, "overlap", call,
              format("the scratch space of %s overlaps one of its operands, which a chip would "
                     "overwrite in the middle of the call",
                     call.api));
}

void spoil(Instruction& instruction, const View& scratch, size_t offset, size_t bytes) {
  const Call& call = instruction.call;
  instruction.flow.garbage = {{0, bytes, {scratch_name(call.api), call.site}}};
  instruction.write(scratch, offset, bytes);
  instruction.flow.forget();
  poison(scratch.data + offset, bytes);
}

bool spoil_if_it_fits(Instruction& instruction, const View& scratch, size_t bytes) {
  if (const LocalBuffer* buffer = scratch.buffer; buffer && !has_room(scratch, bytes)) {
    report_too_small(instruction.core, instruction.call, scratch, bytes,
                     std::max<ptrdiff_t>(buffer->data + buffer->bytes - scratch.data, 0));
    return false;
  }
  spoil(instruction, scratch, 0, bytes);
  return true;
}

size_t spoil_taken_ub(Core& core, const Call& call, uint32_t address, size_t bytes) {
  const size_t end = std::min(address + bytes, core.memories[Space::kUb].poisoned_bytes);
  if (end <= address) return 0;
  Instruction instruction(core, call, Pipe::kV);
  spoil(instruction, view_of(core.ub + address, Space::kUb), 0, end - address);
  return end - address;
}

ReservedUb::ReservedUb(Core& core, const Call& call, size_t bytes)
    : core_(core), call_(call), address_(core.ub_bytes - kReservedUbBytes) {
  if (core.machine->is_a5() || bytes == 0) return;
  bytes_ = spoil_taken_ub(core, call, address_, std::min<size_t>(bytes, kReservedUbBytes));
  order_pipes(Pipe::kV, Pipe::kV);
}

void ReservedUb::require_outside(const uint8_t* operand, size_t bytes) const {
  if (!overlap(operand, bytes, core_.ub + address_, bytes_)) return;
  core_.report(Severity::kError, "overlap", call_,
               format("%s keeps its own data in bytes %u..%zu of UB, where one of its sources "
                      "lies; leave the last 8 KiB of UB free",
                      call_.api, address_, address_ + bytes_));
}

}  // namespace comm_ops::sim
