// The modes of a core, which outlive the kernel that sets them.
#include <utility>

#include "core/vector_walk.h"
#include "sim/cube_products.h"

namespace comm_ops::sim {
namespace {

void warn_if_set(Core& core, const std::optional<Call>& setter, const char* mode,
                 const char* remedy) {
  if (!setter) return;
  core.report(Severity::kWarning, "mode-left-set", *setter,
              format("the kernel ends with %s from this %s, and the next kernel on the core may "
                     "start with it; %s",
                     mode, setter->api, remedy));
}

std::optional<Call> only_if(bool condition, const Call& call) {
  return condition ? std::optional(call) : std::nullopt;
}

}  // namespace

void set_atomic(const Call& call, Combine combine, ElementType type) {
  Core& core = *running_core;
  core.atomic = combine;
  if (type != ElementType::kOther) core.atomic_type = type;
  core.vector.setters.atomic = only_if(combine != Combine::kNone, call);
}

void set_atomic_type(const Call& call, ElementType type) {
  Core& core = *running_core;
  core.atomic_type = type;
  if (core.atomic == Combine::kNone) core.vector.setters.atomic = call;
}

void set_mask_counts(const Call& call, bool counts) {
  VectorRegisters& registers = running_core->vector;
  registers.mask_counts = counts;
  registers.setters.counter_mode = only_if(counts, call);
}

void set_mask(const Mask& mask) {
  VectorRegisters& registers = running_core->vector;
  for (const int word : {0, 1}) {
    registers.mask[word] =
        mask.bits ? mask.bits[word] : low_bits(static_cast<int64_t>(mask.first) - 64 * word);
  }
  registers.setters.mask.reset();
}

void set_lasting_mask(const Call& call, const Mask& mask) {
  set_mask(mask);
  VectorRegisters& registers = running_core->vector;
  registers.setters.mask = only_if(~(registers.mask[0] & registers.mask[1]) != 0, call);
}

uint64_t control_register() { return running_core->vector.control; }

void set_control_register(const Call& call, uint64_t bits) {
  Core& core = enter(call);
  const uint64_t others = bits & ~(VectorRegisters::kKeepsInfinities | VectorRegisters::kCastsWrap |
                                   kHf32Bit | kHf32TiesAwayBit | kRowMajorProductBit);
  if (others != 0) {
    core.fail("unsupported", call,
              format("%s sets bit %d of the control register; the simulator supports only 46, 47, "
                     "48, 51 and 59",
                     call.api, __builtin_ctzll(others)));
  }
  ModeSetters& setters = core.vector.setters;
  const uint64_t changed = std::exchange(core.vector.control, bits) ^ bits;
  if (changed & VectorRegisters::kKeepsInfinities)
    setters.saturating_floats = only_if(!(bits & VectorRegisters::kKeepsInfinities), call);
  if (changed & VectorRegisters::kCastsWrap)
    setters.wrapping_casts = only_if(bits & VectorRegisters::kCastsWrap, call);
  if (changed & kHf32Bit) setters.hf32 = only_if(bits & kHf32Bit, call);
}

void reset_modes() {
  Core& core = *running_core;
  core.atomic = Combine::kNone;
  core.vector.setters.atomic.reset();
  core.vector.reset_mask();
  if (!core.machine->is_a5()) return;
  core.vector.dequantize.reset();
  core.vector.control &= VectorRegisters::kKeepsInfinities;
  core.vector.setters.wrapping_casts.reset();
  core.vector.setters.hf32.reset();
}

void check_modes_restored(Core& core) {
  const ModeSetters& setters = core.vector.setters;
  warn_if_set(core, setters.atomic, "the atomic mode", "call SetAtomicNone");
  warn_if_set(core, setters.saturating_floats, "saturating floats", "set control bit 48 again");
  warn_if_set(core, setters.wrapping_casts, "wrapping casts", "clear control bit 59 again");
  warn_if_set(core, setters.hf32, "HF32 mode", "call SetHF32(false) or SetHF32Mode(false)");
  if (core.is_cube) return;
  warn_if_set(core, setters.counter_mode, "counter mode", "call SetMaskNorm");
  warn_if_set(core, setters.mask, "the vector mask", "call ResetMask");
}

}  // namespace comm_ops::sim
