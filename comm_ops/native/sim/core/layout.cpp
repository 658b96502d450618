// Brcb, Gather and Transpose.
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

}  // namespace

void broadcast_to_blocks(const Call& call, const Operand& target, const View& source, int repeats) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(target.view, "destination");
  instruction.require_aligned(source, "source");
  const size_t size = source.element_bytes;
  for (int i = 0; i < repeats * 8; ++i) {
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

void transpose_16x16(const Call& call, const View& target, const View& source) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(target, "destination");
  instruction.require_aligned(source, "source");
  uint16_t square[16][16];
  std::memcpy(square, source.data, instruction.read(source, 0, sizeof square));
  for (int row = 0; row < 16; ++row) {
    for (int column = 0; column < row; ++column)
      std::swap(square[row][column], square[column][row]);
  }
  instruction.flow.forget();
  std::memcpy(target.data, square, instruction.write(target, 0, sizeof square));
}

}  // namespace comm_ops::sim
