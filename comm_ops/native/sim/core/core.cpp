#include "core/core.h"

#include <alloca.h>

#include "core/elements.h"
#include "core/machine.h"
#include "core/matmul_server.h"
#include "core/stack.h"
#include "sim/print.h"

namespace comm_ops::sim {

thread_local Core* running_core = nullptr;

namespace {

void note(Core& core, Severity severity, const char* rule, const Call& call,
          const std::string& message, std::vector<Place> places) {
  places.insert(places.begin(), core.place(call));
  core.machine->findings.add({rule, severity, message, std::move(places)}, true);
}

}  // namespace

Place Core::place(const Call& call, Pipe pipe) const {
  return {machine->rank, name(), name_of(pipe), call.api, call.site.file, call.site.line};
}

void Core::wait_for(Pipe pipe, const Ticks& instructions) {
  machine->tell(&Observer::ordered, Ordered{{instructions, nullptr}, *this, pipe});
}

void Core::wait_for(const Horizon& instructions) {
  machine->tell(&Observer::ordered, Ordered{{{}, &instructions}, *this, Pipe::kS});
}

void Core::drain() {
  Ticks own = clock.issued();
  // On a vector core these are its Matmul server's, for which no barrier waits.
  if (!is_cube) own[kCubeLane] = own[kFixLane] = 0;
  wait_for(Pipe::kS, own);
}

void Core::discard(uint8_t* data, size_t bytes) {
  poison(data, bytes);
  const auto begin = reinterpret_cast<uintptr_t>(data);
  machine->tell(&Observer::discarded, *this, Range(begin, begin + bytes, memories.space_of(begin)));
}

void Core::show_for_one_read(uintptr_t address, std::string bytes) {
  std::swap_ranges(bytes.begin(), bytes.end(), reinterpret_cast<char*>(address));
  hidden_bytes.emplace_back(address, std::move(bytes));
  machine->scheduler.note_past_shown(*this);
}

void Core::show_present() {
  for (; !hidden_bytes.empty(); hidden_bytes.pop_back()) {
    const auto& [address, bytes] = hidden_bytes.back();
    bytes.copy(reinterpret_cast<char*>(address), bytes.size());
  }
}

void Core::report(Severity severity, const char* rule, const Call& call, const std::string& message,
                  std::vector<Place> related) {
  if (machine->sanitizer) note(*this, severity, rule, call, message, std::move(related));
}

void Core::trap(const char* rule, const Call& call, const std::string& message,
                std::vector<Place> related) {
  if (!machine->sanitizer) fail(rule, call, message, std::move(related));
  report(Severity::kError, rule, call, message, std::move(related));
}

void Core::fail(const char* rule, const Call& call, const std::string& message,
                std::vector<Place> related) {
  note(*this, Severity::kFatal, rule, call, message, std::move(related));
  machine->scheduler.abandon(*this);
}

void Core::report(Finding finding) {
  const bool is_fatal = finding.severity == Severity::kFatal;
  if (is_fatal || machine->sanitizer) machine->findings.add(std::move(finding), true);
  if (is_fatal) machine->scheduler.abandon(*this);
}

Core& enter(const Call& call) {
  Core& core = *running_core;
  core.show_present();
  if (core.coming_store) finish_store(core);
  core.last_call = call.api;
  core.file = call.site.file;
  core.line = call.site.line;
  ++core.calls;
  core.machine->scheduler.at_call(core, call);
  return core;
}

void enter_plainly(Core& core, const Call& call, AccessKind kind) {
  core.show_present();
  if (ComingStore* store = core.coming_store ? &*core.coming_store : nullptr) {
    // To copy a structure, GCC announces the store and then the load, and only then makes both.
    const bool may_be_unmade = kind == AccessKind::kRead &&
                               !std::exchange(store->was_followed_by_load, true) &&
                               hash_of_bytes(store->data, store->bytes) == store->old_hash;
    if (!may_be_unmade) finish_store(core);
  }
  ++core.calls;
  core.machine->scheduler.at_call(core, call);
}

void run_blocks(Core& core) {
  Machine& machine = *core.machine;
  // On the stack, since a kernel's load from the host's heap would be out of bounds.
  auto** arguments = static_cast<uint8_t**>(alloca(machine.arguments.size() * sizeof(uint8_t*)));
  std::copy(machine.arguments.begin(), machine.arguments.end(), arguments);
  const int stride = machine.cores_of_kind(core.is_cube);
  for (int block = core.core_id; block < machine.blocks_of_kind(core.is_cube); block += stride) {
    static_cast<BlockState&>(core) = {};
    core.identity.block = core.block = block;
    core.identity.sub_block = block % core.identity.sub_block_count;
    core.memories.forget_contents();
    machine.tell(&Observer::block_started, core);

    comm_ops_sim_core_started(&core);
    call_kernel(machine.launch.entry, arguments);
    comm_ops_sim_core_finished(&core);

    core.show_present();
    if (core.coming_store) finish_store(core);
    finish_matmul_work(core);
    check_leaks(core, nullptr);
    check_flags_consumed(core);
    check_unit_flags(core);
    check_modes_restored(core);
    core.drain();
    machine.scheduler.note_progress();
  }
}

void poison(uint8_t* data, size_t bytes) {
  const size_t odd = reinterpret_cast<uintptr_t>(data) & 1;
  const uint8_t pair[] = {0xb5, 0xff, 0xb5};
  fill(data, pair + odd, 2, bytes / 2);
  if (bytes % 2 == 1) data[bytes - 1] = pair[odd];
}

const CoreIdentity& this_core() { return running_core->identity; }

int64_t calls_made() { return ++running_core->calls; }

void fail_core(const Call& call, const char* rule, const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const std::string message = format_list(pattern, arguments);
  va_end(arguments);
  enter(call).fail(rule, call, message);
}

void report_on_core(const Call& call, bool is_error, const char* rule, const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const std::string message = format_list(pattern, arguments);
  va_end(arguments);
  enter(call).report(is_error ? Severity::kError : Severity::kWarning, rule, call, message);
}

}  // namespace comm_ops::sim

__attribute__((noipa)) void comm_ops_sim_core_started(comm_ops::sim::DebugCore*) { asm(""); }
__attribute__((noipa)) void comm_ops_sim_core_finished(comm_ops::sim::DebugCore*) { asm(""); }
