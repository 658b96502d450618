// Compare, Select and GatherMask.
#include "core/elements.h"
#include "core/vector_walk.h"
#include "sim/vector_select.h"

namespace comm_ops::sim {
namespace {

using AscendC::CMPMODE;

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
  } else if (!core.machine->is_a5() && !core.vector.mask_counts) {
    whole = repeated(true, kRepeatBytes / size, extent.repeats);  // these chips ignore the mask
  }

  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(bits, "destination");
  const VectorWalk walk(instruction, whole, {&a, &b});
  walk.for_each([&](const Run& run) {
    const uint8_t* left = walk.read(a, run, 0);
    const uint8_t* right = b.present() ? walk.read(b, run, 1) : nullptr;
    instruction.flow.forget();
    instruction.write(bits, run.index / 8, bytes_for_bits(run.index, run.length));
    for (size_t i = 0; i < run.length; ++i) {
      const void* other = right ? static_cast<const void*>(right + i * size) : &scalar;
      const bool result = holds(mode, load(left + i * size, a.view.type), load(other, a.view.type));
      const size_t index = run.index + i;
      uint8_t& byte = bits.data[index / 8];
      byte = (byte & ~(1 << index % 8)) | result << index % 8;
    }
  });
}

void select(const Call& call, AscendC::SELMODE mode, const Extent& extent, const Operand& target,
            const View& bits, const Operand& a, const Operand& b, uint64_t scalar) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(bits, "mask");
  VectorWalk walk(instruction, extent, {&target, &a, &b});
  const bool repeats_bits = mode == AscendC::SELMODE::VSEL_CMPMASK_SPR;
  if (repeats_bits) walk.split_every(walk.per_repeat());
  const size_t size = a.view.element_bytes;
  walk.for_each([&](const Run& run) {
    const size_t first_bit = repeats_bits ? run.index % walk.per_repeat() : run.index;
    const uint8_t* chosen = walk.read(a, run, 0);
    const uint8_t* other = b.present() ? walk.read(b, run, 1) : nullptr;
    instruction.read(bits, first_bit / 8, bytes_for_bits(first_bit, run.length), 2);
    instruction.flow.forget();
    uint8_t* output = walk.write(target, run);
    for (size_t i = 0; i < run.length; ++i) {
      const void* fallback = other ? static_cast<const void*>(other + i * size) : &scalar;
      std::memmove(output + i * size,
                   bit_at(bits.data, first_bit + i) ? chosen + i * size : fallback, size);
    }
  });
}

uint64_t gather_by_mask(const Call& call, const View& target, const View& source, const View& bits,
                        int fixed_pattern, uint32_t count, const AscendC::GatherMaskParams& shape) {
  Core& core = enter(call);
  if (core.is_cube) return 0;
  const bool fixed = bits.element_bytes == 0;
  if (fixed && (fixed_pattern < 1 || fixed_pattern > 7)) {
    core.fail("invalid-argument", call,
              format("GatherMask has patterns 1 to 7, not %d", fixed_pattern));
  }
  const size_t size = source.element_bytes;
  const size_t per_repeat = count != 0 ? count : kRepeatBytes / size;
  const size_t per_block = kBlockBytes / size;
  std::vector<uint8_t> kept;
  {
    Instruction instruction(core, call, Pipe::kV);
    for (const View* view : {&target, &source, &bits})
      instruction.require_aligned(*view, "operand");
    for (size_t repeat = 0; repeat < shape.repeatTimes; ++repeat) {
      const size_t pattern = repeat * shape.src1RepeatStride * kBlockBytes;
      if (!fixed) instruction.read(bits, pattern, bytes_for_bits(0, per_repeat), 1);
      for (size_t first = 0; first < per_repeat; first += per_block) {
        const size_t block =
            repeat * shape.src0RepeatStride + first / per_block * shape.src0BlockStride;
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
  }
  // The scalar unit reads this count from a register, so it waits for the instruction.
  order_pipes(Pipe::kV, Pipe::kS);
  return kept.size() / size;
}

}  // namespace comm_ops::sim
