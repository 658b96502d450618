// Quiet, single elements, signals and waits, on the pipes that the real library uses.
#include "core/elements.h"
#include "shmem/calls.h"

namespace comm_ops::sim::shmem {
namespace {

// A wait is known to be one, so its first lap in vain already counts as all that polling may take.
constexpr uint64_t kWeightOfAWait = 1 << 20;
const char* const kComparisons[] = {"==", "!=", ">", ">=", "<", "<="};

bool compare(long double value, int comparison, long double wanted) {
  const bool results[] = {value == wanted, value != wanted, value > wanted,
                          value >= wanted, value < wanted,  value <= wanted};
  return results[comparison];
}

std::optional<int32_t> as_signal(const View& element, const void* value) {
  if (element.type != ElementType::kInt32) return std::nullopt;
  return *static_cast<const int32_t*>(value);
}

void store_scalar_in_gm(const Call& call, const View& element, const void* value, bool is_cached) {
  Instruction instruction(enter(call), call, Pipe::kS);
  instruction.is_by_kernel = true;
  instruction.flow.through_cache = is_cached;
  instruction.flow.signal = as_signal(element, value);
  std::memcpy(element.data, value, instruction.write(element, 0, element.element_bytes));
}

// The sum goes through the start of the buffer of aclshmemx_set_mte_config.
void add_through_ub(const Call& call, const View& target, const void* value) {
  Core& core = *running_core;
  if (core.is_cube) return;
  const SymmetricHeap::Scratch scratch = core.machine->job.heap()->mte_scratch;
  View staged = target;
  staged.space = Space::kUb;
  staged.data = local_data(Space::kUb, scratch.offset);
  const size_t bytes = target.element_bytes;
  std::memcpy(scalar_element(call, staged, ScalarUse::kWrite), value, bytes);
  set_flag(call, Pipe::kS, Pipe::kMte3, scratch.event);
  wait_flag(call, Pipe::kS, Pipe::kMte3, scratch.event);
  set_atomic(call, Combine::kSum, target.type);
  {
    Instruction instruction(core, call, Pipe::kMte3);
    instruction.flow.signal = as_signal(target, value);
    instruction.read(staged, 0, bytes);
    combine_into(target.data, staged.data,
                 instruction.write(target, 0, bytes, staged.data, AccessKind::kAtomic),
                 Combine::kSum, target.type);
  }
  set_atomic(call, Combine::kNone, ElementType::kOther);
  core.discard(staged.data, bytes);
}

// `awaited` is null for a single look.
Look look_until(const Call& call, const View& word, const SignalTest& ends_wait,
                const std::function<std::string(const Region&, long double)>& awaited) {
  Core& core = *running_core;
  Machine& machine = *core.machine;
  const auto begin = reinterpret_cast<uintptr_t>(word.data);
  const size_t bytes = word.element_bytes;
  for (;;) {
    clean_cache(call, word.data, false);
    {
      Instruction instruction(core, call, Pipe::kS);
      instruction.flow.awaits_signal = true;
      instruction.may_pause = !awaited;
      // That has been reported, and to wait there would add nothing.
      if (instruction.read(word, 0, bytes) != bytes) return {true, 0};
    }
    const Region& region = *machine.regions.holding(begin);
    const long double value = load(word.data, word.type);
    if (ends_wait(value)) {
      if (machine.sanitizer)
        machine.sanitizer->follow_signal(core, {begin, begin + bytes, &region}, value, ends_wait);
      return {true, value};
    }
    if (!awaited) return {false, value};
    core.awaited = awaited(region, value);
    core.last_read = &region;
    core.polls_at = call;
    // The host may wait as long as the other ranks' kernels advance.
    if (core.block == kHostBlock) machine.scheduler.note_progress();
    machine.scheduler.poll(core, kWeightOfAWait);
    core.polls_at.reset();
  }
}

}  // namespace

void quiet(const Call& call) {
  // The host's transfers are complete when they return.
  if (running_core == nullptr) return;
  enter_shmem(call);
  pipe_barrier(call, Pipe::kAll);
  clean_cache(call, nullptr, true);
}

void store_element(const Call& call, const View& element, const void* value, int pe) {
  if (running_core == nullptr)
    return run_from_host(call, [&] { store_element(call, element, value, pe); });
  const View target = on_rank(call, element, pe);
  store_scalar_in_gm(call, target, value, true);
  clean_cache(call, target.data, false);
}

void load_element(const Call& call, const View& element, void* value, int pe) {
  if (running_core == nullptr)
    return run_from_host(call, [&] { load_element(call, element, value, pe); });
  const View source = on_rank(call, element, pe);
  clean_cache(call, source.data, false);
  std::memcpy(value, scalar_element(call, source, ScalarUse::kRead), source.element_bytes);
}

void add_atomically(const Call& call, const View& element, const void* value, int pe) {
  if (running_core == nullptr)
    return run_from_host(call, [&] { add_atomically(call, element, value, pe); });
  add_through_ub(call, on_rank(call, element, pe), value);
}

void signal(const Call& call, int32_t* address, int32_t value, int operation, int pe) {
  if (running_core == nullptr)
    return run_from_host(call, [&] { signal(call, address, value, operation, pe); });
  if (operation == ACLSHMEM_SIGNAL_SET) return store_element(call, in_gm(address), &value, pe);
  if (operation != ACLSHMEM_SIGNAL_ADD) {
    fail_core(call, "shmem-usage", "%d is neither ACLSHMEM_SIGNAL_SET nor ACLSHMEM_SIGNAL_ADD",
              operation);
  }
  pipe_barrier(call, Pipe::kAll);
  add_atomically(call, in_gm(address), &value, pe);
  pipe_barrier(call, Pipe::kAll);
}

Look look_at(const Call& call, const View& word, int comparison, long double wanted, bool waits) {
  if (running_core == nullptr) {
    Look look = {};
    run_from_host(call, [&] { look = look_at(call, word, comparison, wanted, waits); }, word.data);
    return look;
  }
  enter_shmem(call);
  if (comparison < ACLSHMEM_CMP_EQ || comparison > ACLSHMEM_CMP_LE) {
    fail_core(call, "shmem-usage", "%d is no comparison; use ACLSHMEM_CMP_EQ or one like it",
              comparison);
  }
  const auto ends_wait = [&](long double value) { return compare(value, comparison, wanted); };
  if (!waits) return look_until(call, word, ends_wait, nullptr);
  return look_until(call, word, ends_wait, [&](const Region& region, long double value) {
    const auto begin = reinterpret_cast<uintptr_t>(word.data);
    return format("waits for a value %s %.20Lg in %s, and finds %.20Lg", kComparisons[comparison],
                  wanted, region.describe(begin, begin + word.element_bytes).c_str(), value);
  });
}

void store_flag(const Call& call, const View& word, int32_t value) {
  store_scalar_in_gm(call, word, &value, false);
}

void wait_for_flag(const Call& call, const View& word, int32_t least, const std::string& awaited) {
  look_until(
      call, word, [&](long double value) { return value >= least; },
      [&](const Region&, long double) { return awaited; });
}

}  // namespace comm_ops::sim::shmem
