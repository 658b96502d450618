// The calls that set or read a register of the vector unit.
#include "core/elements.h"
#include "core/vector_walk.h"
#include "sim/vector_cast.h"
#include "sim/vector_reduce.h"
#include "sim/vector_select.h"

namespace comm_ops::sim {
namespace {

// The scalar unit reads results from registers, so it waits for the instruction.
uint64_t take_result(uint64_t value, Suspects suspects) {
  order_pipes(Pipe::kV, Pipe::kS);
  if (Sanitizer* sanitizer = running_core->machine->sanitizer.get())
    sanitizer->lose_track(suspects);
  return value;
}

}  // namespace

void saturate_if_set(const Core& core, uint8_t* data, ElementType type, size_t count) {
  if (core.vector.control & VectorRegisters::kKeepsInfinities) return;
  if (type != ElementType::kHalf && type != ElementType::kBfloat16) return;
  const int infinity = type == ElementType::kHalf ? Half::kInfinity : Bfloat16::kInfinity;
  for (size_t i = 0; i < count; ++i) {
    uint16_t bits;
    std::memcpy(&bits, data + i * sizeof bits, sizeof bits);
    if ((bits & 0x7fff) >= infinity) bits = (bits & 0x7fff) == infinity ? bits - 1 : 0;
    std::memcpy(data + i * sizeof bits, &bits, sizeof bits);
  }
}

void set_dequantize_register(uint64_t value) { running_core->vector.dequantize = value; }
void set_pad_value(uint64_t bits) { running_core->vector.pad_value = bits; }

uint64_t accumulator() {
  return take_result(running_core->vector.accumulator, running_core->vector.in_accumulator);
}

uint64_t extreme_and_index() {
  return take_result(running_core->vector.extreme_and_index, running_core->vector.in_extreme);
}

uint64_t kept_count() { return take_result(running_core->vector.kept_count, 0); }

void set_compare_mask(const Call& call, const View& bits) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(bits, "source");
  auto& mask = core.vector.compare_mask;
  std::memcpy(mask, bits.data, instruction.read(bits, 0, sizeof mask));
}

void get_compare_mask(const Call& call, const View& bits) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  auto& mask = core.vector.compare_mask;
  instruction.require_aligned(bits, "destination", sizeof mask);
  std::memcpy(bits.data, mask, instruction.write(bits, 0, sizeof mask));
}

void refuse_type(const Call& call, ElementType type) {
  Core& core = enter(call);
  if (core.is_cube) return;
  core.fail(
      "invalid-argument", call,
      format("%s does not take %s on this SoC; Cast or ReinterpretCast to a type that it takes",
             call.api, type == ElementType::kOther ? "this element type" : name_of(type)));
}

}  // namespace comm_ops::sim
