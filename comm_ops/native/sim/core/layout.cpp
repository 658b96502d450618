// Brcb, the gathers and Scatter.
#include "core/elements.h"
#include "core/vector_walk.h"
#include "sim/vector_layout.h"

namespace comm_ops::sim {
namespace {

// Copies one element of `source` to `count` adjacent elements of `target`.
void spread(Instruction& instruction, const View& target, size_t to, size_t count,
            const View& source, size_t from) {
  const size_t size = source.element_bytes;
  instruction.read(source, from, size);
  instruction.flow.blend();
  instruction.write(target, to, count * size);
  fill(target.data + to, source.data + from, size, count);
}

// For the instructions that fill eight blocks a repeat.
size_t count_blocks(const Call& call, const Operand& target, const Count& repeats) {
  checked(call, "its repeat count", repeats);
  checked(call, "dstBlkStride", target.block_stride, repeats > 0);
  checked(call, "dstRepStride", target.repeat_stride, repeats > 1);
  return repeats * 8;
}

}  // namespace

void broadcast_to_blocks(const Call& call, const Operand& target, const View& source,
                         const Count& repeats) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const size_t blocks = count_blocks(call, target, repeats);
  if (blocks == 0) return;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(target.view, "destination");
  instruction.require_aligned(source, "source");
  const size_t size = source.element_bytes;
  for (size_t i = 0; i < blocks; ++i) {
    const size_t block = i / 8 * target.repeat_stride + i % 8 * target.block_stride;
    spread(instruction, target.view, block * kBlockBytes, kBlockBytes / size, source, i * size);
  }
}

void gather(const Call& call, const Extent& extent, const Operand& target, const View& source,
            const Operand& offsets, uint32_t base) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(offsets.view, "offsets");
  const VectorWalk walk(instruction, extent, {&target});
  const size_t size = source.element_bytes;
  std::vector<uint8_t> gathered;
  walk.for_each([&](const Run& run) {
    instruction.read(offsets.view, run.index * sizeof(uint32_t), run.length * sizeof(uint32_t), 1);
    gathered.clear();
    for (size_t index = run.index; index < run.index + run.length; ++index) {
      const size_t from =
          base + static_cast<size_t>(
                     load(offsets.view.data + index * sizeof(uint32_t), ElementType::kUint32));
      if (from % size != 0) {
        core.trap("misaligned", call,
                  format("Gather's offsets count bytes, and %zu is inside an element", from));
      }
      instruction.read(source, from, size);
      gathered.insert(gathered.end(), source.data + from, source.data + from + size);
    }
    instruction.flow.forget();
    std::copy(gathered.begin(), gathered.end(), walk.write(target, run));
  });
}

void gather_blocks(const Call& call, const Operand& target, const View& source, const View& offsets,
                   const Count& repeats) {
  Core& core = enter(call);
  if (core.is_cube) return;
  const size_t blocks = count_blocks(call, target, repeats);
  if (blocks == 0) return;
  Instruction instruction(core, call, Pipe::kV);
  for (const View* view : {&target.view, &source, &offsets})
    instruction.require_aligned(*view, "operand");
  for (size_t i = 0; i < blocks; ++i) {
    instruction.read(offsets, i * sizeof(uint32_t), sizeof(uint32_t), 1);
    const size_t from = load(offsets.data + i * sizeof(uint32_t), ElementType::kUint32);
    if (from % kBlockBytes != 0) {
      core.trap("misaligned", call,
                format("the offsets of %s count bytes, and %zu is inside a block", call.api, from));
    }
    instruction.flow.forget();
    instruction.read(source, from, kBlockBytes);
    const size_t block =
        i / 8 * target.repeat_stride + i % 8 * std::max<size_t>(target.block_stride, 1);
    instruction.write(target.view, block * kBlockBytes, kBlockBytes);
    std::memmove(target.view.data + block * kBlockBytes, source.data + from, kBlockBytes);
  }
}

void scatter(const Call& call, const Extent& extent, const View& target, const Operand& source,
             const View& offsets, uint32_t base) {
  Core& core = enter(call);
  if (core.is_cube) return;
  if (!core.machine->is_a5()) {
    return core.trap("invalid-argument", call,
                     "this SoC has no Scatter: CANN compiles the call, and it moves nothing");
  }
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(offsets, "offsets");
  VectorWalk walk(instruction, extent, {&source});
  walk.split_every(1);
  const size_t size = target.element_bytes;
  walk.for_each([&](const Run& run) {
    instruction.read(offsets, run.index * sizeof(uint32_t), sizeof(uint32_t), 1);
    const size_t to =
        base + load(offsets.data + run.index * sizeof(uint32_t), ElementType::kUint32);
    const uint8_t* element = walk.read(source, run);
    std::memmove(target.data + to, element, instruction.write(target, to, size));
  });
}

}  // namespace comm_ops::sim
