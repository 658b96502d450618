// Compare, Select and GatherMask.
#include "core/elements.h"
#include "core/scratch_space.h"
#include "core/vector_walk.h"
#include "sim/vector_select.h"

namespace comm_ops::sim {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

bool holds(CMPMODE mode, long double a, long double b) {
  switch (mode) {
    case CMPMODE::LT:
      return a < b;
    case CMPMODE::GT:
      return a > b;
    case CMPMODE::EQ:
      return a == b;
    case CMPMODE::LE:
      return a <= b;
    case CMPMODE::GE:
      return a >= b;
    default:
      return a != b;
  }
}

bool bit_at(const uint8_t* bits, size_t index) { return bits[index / 8] >> index % 8 & 1; }

size_t bytes_for_bits(size_t first, size_t count) { return (first + count + 7) / 8 - first / 8; }

// 1 and 2 keep one element of two, 3 to 6 one of four, 7 all.
bool fixed_pattern_keeps(int pattern, size_t index) {
  const int position = index % (pattern <= 2 ? 2 : 4);
  return pattern == 7 || position == pattern - (pattern <= 2 ? 1 : 3);
}

void compare_run(CMPMODE mode, const Run& run, uint8_t* bits, const uint8_t* left,
                 const uint8_t* right, const View& like, uint64_t scalar) {
  const size_t size = like.element_bytes;
  for (size_t i = 0; i < run.length; ++i) {
    const void* other = right ? static_cast<const void*>(right + i * size) : &scalar;
    const bool result = holds(mode, load(left + i * size, like.type), load(other, like.type));
    const size_t index = run.index + i;
    bits[index / 8] = (bits[index / 8] & ~(1 << index % 8)) | result << index % 8;
  }
}

// An absent `bits` stands for the register that a comparison has filled.
void select_elements(Core& core, const Call& call, bool repeats_bits, const Extent& extent,
                     const Operand& target, const View& bits, const Operand& a, const Operand& b,
                     uint64_t scalar, size_t reserved_bytes = 0) {
  const ReservedUb reserved(core, call, reserved_bytes);
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(bits, "mask");
  VectorWalk walk(instruction, extent, {&target, &a, &b});
  if (repeats_bits) walk.split_every(walk.per_repeat());
  const bool bits_are_in_ub = bits.element_bytes != 0;
  const uint8_t* choices = bits_are_in_ub ? bits.data : core.vector.compare_mask;
  const size_t size = a.view.element_bytes;
  walk.for_each([&](const Run& run) {
    const size_t first_bit = repeats_bits ? run.index % walk.per_repeat() : run.index;
    const uint8_t* chosen = walk.read(a, run, 0);
    const uint8_t* other = b.present() ? walk.read(b, run, 1) : nullptr;
    reserved.require_outside(chosen, run.length * size);
    if (other) reserved.require_outside(other, run.length * size);
    if (bits_are_in_ub) {
      const size_t bytes = bytes_for_bits(first_bit, run.length);
      instruction.read(bits, first_bit / 8, bytes, 2);
      reserved.require_outside(bits.data + first_bit / 8, bytes);
    }
    instruction.flow.forget();
    uint8_t* output = walk.write(target, run);
    for (size_t i = 0; i < run.length; ++i) {
      const void* fallback = other ? static_cast<const void*>(other + i * size) : &scalar;
      std::memmove(output + i * size, bit_at(choices, first_bit + i) ? chosen + i * size : fallback,
                   size);
    }
  });
}

}  // namespace

void compare(const Call& call, CMPMODE mode, const Extent& extent, const View& bits,
             const Operand& a, const Operand& b, uint64_t scalar) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const size_t size = a.view.element_bytes;
  Extent whole = extent;
  if (!core.machine->is_a5() && extent.kind == Extent::kCount) {
    whole.mask.first -= extent.mask.first % (kRepeatBytes / size);
    if (whole.mask.first != extent.mask.first) {
      core.report(Severity::kError, "partial-block", call,
                  format("%s of %lu elements compares only %lu: it rounds down to 256 bytes",
                         call.api, extent.mask.first, whole.mask.first));
    }
  } else if (!core.machine->is_a5()) {
    // These chips ignore the call's mask.
    whole = repeated(!core.vector.mask_counts, kRepeatBytes / size, extent.repeats);
  }
  if (!core.machine->is_a5() && a.view.type == ElementType::kInt32 && mode != CMPMODE::EQ) {
    core.report(Severity::kError, "invalid-argument", call,
                format("on this SoC, %s of int32 tests for equality whatever the mode", call.api));
    mode = CMPMODE::EQ;
  }

  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(bits, "destination");
  const VectorRegisters untouched = core.vector;
  const VectorWalk walk(instruction, whole, {&a, &b});
  if (!core.machine->is_a5()) core.vector = untouched;
  walk.for_each([&](const Run& run) {
    const uint8_t* left = walk.read(a, run, 0);
    const uint8_t* right = b.present() ? walk.read(b, run, 1) : nullptr;
    instruction.flow.forget();
    instruction.write(bits, run.index / 8, bytes_for_bits(run.index, run.length));
    compare_run(mode, run, bits.data, left, right, a.view, scalar);
  });
}

void compare_to_register(const Call& call, CMPMODE mode, const Extent& extent, const Operand& a,
                         const Operand& b) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  VectorWalk walk(instruction, extent, {&a, &b});
  walk.split_every(walk.per_repeat());
  walk.for_each([&](const Run& run) {
    compare_run(mode, {run.index % walk.per_repeat(), run.length}, core.vector.compare_mask,
                walk.read(a, run, 0), walk.read(b, run, 1), a.view, 0);
  });
}

void select(const Call& call, SELMODE mode, const Extent& extent, const Operand& target,
            const View& bits, const Operand& a, const Operand& b, uint64_t scalar) {
  Core& core = enter(call);
  if (core.is_cube) return;
  if (b.present() == (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE)) {
    core.report(
        Severity::kError, "invalid-argument", call,
        "Select needs VSEL_TENSOR_SCALAR_MODE if its second source is a scalar, and another "
        "mode if that is a tensor");
  }
  // The scalar, or the address of the bits, reaches its register through 32 copies in UB.
  const bool repeats_bits = mode == SELMODE::VSEL_CMPMASK_SPR;
  const size_t copy_bytes = b.present() ? sizeof(uint32_t) : a.view.element_bytes;
  select_elements(core, call, repeats_bits, extent, target, bits, a, b, scalar,
                  repeats_bits ? 0 : 32 * copy_bytes);
}

void select_by_register(const Call& call, SELMODE mode, const Count& repeats, const Operand& target,
                        const Operand& a, const Operand& b) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const Extent extent = repeated(false, 0, repeats);
  uint32_t word;
  std::memcpy(&word, core.vector.compare_mask, sizeof word);
  if (mode == SELMODE::VSEL_CMPMASK_SPR) {
    select_elements(core, call, true, extent, target, {}, a, b, 0);
  } else if (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE) {
    select_elements(core, call, false, extent, target, b.view, a, {}, word);
  } else {
    select_elements(core, call, false, extent, target, ub_view<uint8_t>(uint64_t{word}), a, b, 0);
  }
}

void gather_by_mask(const Call& call, const View& target, const View& source, const View& bits,
                    int fixed_pattern, const GatherShape& shape) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const bool fixed = bits.element_bytes == 0;
  if (fixed && (fixed_pattern < 1 || fixed_pattern > 7)) {
    core.fail("invalid-argument", call,
              format("GatherMask has patterns 1 to 7, not %d", fixed_pattern));
  }
  const size_t size = source.element_bytes;
  const size_t per_repeat =
      core.vector.mask_counts ? static_cast<uint32_t>(core.vector.mask[0]) : kRepeatBytes / size;
  const size_t per_block = kBlockBytes / size;
  checked(call, "repeatTimes", shape.repeats);
  checked(call, "src0BlockStride", shape.block_stride, per_repeat > per_block);
  checked(call, "src0RepeatStride", shape.repeat_stride, shape.repeats > 1);
  checked(call, "src1RepeatStride", shape.pattern_stride, shape.repeats > 1 && !fixed);
  std::vector<uint8_t> kept;
  Instruction instruction(core, call, Pipe::kV);
  for (const View* view : {&target, &source, &bits}) instruction.require_aligned(*view, "operand");
  for (size_t repeat = 0; repeat < shape.repeats; ++repeat) {
    const size_t pattern = repeat * shape.pattern_stride * kBlockBytes;
    if (!fixed) instruction.read(bits, pattern, bytes_for_bits(0, per_repeat), 1);
    for (size_t first = 0; first < per_repeat; first += per_block) {
      const size_t block = repeat * shape.repeat_stride + first / per_block * shape.block_stride;
      for (size_t i = first; i < std::min(first + per_block, per_repeat); ++i) {
        if (!(fixed ? fixed_pattern_keeps(fixed_pattern, i) : bit_at(bits.data + pattern, i)))
          continue;
        const size_t offset = block * kBlockBytes + (i - first) * size;
        instruction.read(source, offset, size);
        kept.insert(kept.end(), source.data + offset, source.data + offset + size);
      }
    }
  }
  instruction.flow.forget();
  std::copy_n(kept.begin(), instruction.write(target, 0, kept.size()), target.data);
  core.vector.kept_count = kept.size() / size;
}

}  // namespace comm_ops::sim
