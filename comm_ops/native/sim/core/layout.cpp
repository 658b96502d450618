// Brcb, Broadcast, Gather and Transpose.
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

void broadcast(const Call& call, const View& target, const View& source, int rank,
               const uint32_t* target_shape, const uint32_t* source_shape) {
  Core& core = enter(call);
  if (core.is_cube) return;
  for (int axis = 0; axis < rank; ++axis) {
    if (source_shape[axis] == 1 || source_shape[axis] == target_shape[axis]) continue;
    core.fail("invalid-argument", call,
              format("axis %d cannot be broadcast from %u to %u", axis, source_shape[axis],
                     target_shape[axis]));
  }
  Instruction instruction(core, call, Pipe::kV);
  instruction.require_aligned(target, "destination");
  instruction.require_aligned(source, "source");
  const size_t size = source.element_bytes;
  const size_t columns = target_shape[rank - 1];
  const size_t source_columns = source_shape[rank - 1];
  for (size_t row = 0; row < (rank == 2 ? target_shape[0] : 1); ++row) {
    const size_t from = (source_shape[0] == 1 ? 0 : row) * source_columns * size;
    const size_t to = row * columns * size;
    if (source_columns == 1) {
      spread(instruction, target, to, columns, source, from);
    } else {
      instruction.read(source, from, columns * size);
      std::memmove(target.data + to, source.data + from,
                   instruction.write(target, to, columns * size));
    }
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
