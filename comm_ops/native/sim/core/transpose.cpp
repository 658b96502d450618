// Transpose and TransDataTo5HD.
#include "core/scratch_space.h"
#include "sim/vector_transpose.h"

namespace comm_ops::sim {
namespace {

using AscendC::TransposeType;

void transpose_matrix(uint8_t* to, const uint8_t* from, size_t rows, size_t columns, size_t size) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column)
      std::memcpy(to + (column * rows + row) * size, from + (row * columns + column) * size, size);
  }
}

void transpose_matrices(Instruction& instruction, const View& target, const View& source,
                        size_t count, size_t rows, size_t columns) {
  instruction.require_aligned(target, "destination");
  instruction.require_aligned(source, "source");
  const size_t size = source.element_bytes;
  const size_t each = rows * columns * size;
  const std::vector<uint8_t> copy(source.data,
                                  source.data + instruction.read(source, 0, count * each));
  instruction.flow.forget();
  instruction.write(target, 0, copy.size());
  for (size_t start = 0; start < copy.size(); start += each)
    transpose_matrix(target.data + start, &copy[start], rows, columns, size);
}

}  // namespace

void transpose_16x16(const Call& call, const View& target, const View& source) {
  Core& core = enter(call);
  if (core.is_cube) return;
  Instruction instruction(core, call, Pipe::kV);
  transpose_matrices(instruction, target, source, 1, 16, 16);
}

void transpose_blocks(const Call& call, const BlockList& targets, const BlockList& sources,
                      const BlockSteps& shape) {
  Core& core = enter(call);
  if (core.is_cube) return;
  if (checked(call, "repeatTimes", shape.repeats) == 0) return;
  checked(call, "dstRepStride", shape.target_stride);
  checked(call, "srcRepStride", shape.source_stride);
  Instruction instruction(core, call, Pipe::kV);
  for (int i = 0; i < kTransposedBlocks; ++i) {
    instruction.require_aligned(targets[i], "destination");
    instruction.require_aligned(sources[i], "source");
  }
  // With 8-bit elements, only one half of each block takes part.
  const size_t size = sources[0].element_bytes;
  const size_t bytes = size == 1 ? kBlockBytes / 2 : kBlockBytes;
  const size_t source_half = size == 1 && shape.from_high_half ? bytes : 0;
  const size_t target_half = size == 1 && shape.to_high_half ? bytes : 0;
  for (size_t repeat = 0; repeat < shape.repeats; ++repeat) {
    // A single repeat starts one stride in.
    const size_t step = (shape.repeats == 1 ? 1 : repeat) * kBlockBytes;
    const size_t from = step * shape.source_stride + source_half;
    const size_t to = step * shape.target_stride + target_half;
    uint8_t rows[kTransposedBlocks * kBlockBytes], columns[sizeof rows];
    for (int i = 0; i < kTransposedBlocks; ++i) {
      instruction.read(sources[i], from, bytes);
      std::memcpy(rows + i * bytes, sources[i].data + from, bytes);
    }
    transpose_matrix(columns, rows, kTransposedBlocks, bytes / size, size);
    instruction.flow.forget();
    for (int i = 0; i < kTransposedBlocks; ++i) {
      instruction.write(targets[i], to, bytes);
      std::memcpy(targets[i].data + to, columns + i * bytes, bytes);
    }
  }
}

void transpose_images(const Call& call, const View& target, const View& source, const View& scratch,
                      const Images& shape) {
  Core& core = enter(call);
  if (core.is_cube || shape.type == TransposeType::TRANSPOSE_TYPE_NONE) return;
  const bool channels_go_last = shape.type == TransposeType::TRANSPOSE_NCHW2NHWC;
  if (!channels_go_last && shape.type != TransposeType::TRANSPOSE_NHWC2NCHW) {
    core.fail("invalid-argument", call,
              "this Transpose takes NCHW2NHWC, NHWC2NCHW, or ND2ND_B16 with hSize and wSize of 16");
  }
  const size_t size = source.element_bytes;
  const size_t channels = checked(call, "cSize", shape.channels);
  const size_t pixels = checked(call, "hSize", shape.height) * checked(call, "wSize", shape.width);
  if (checked(call, "nSize", shape.count) * channels * pixels == 0) return;
  if (pixels * size % kBlockBytes != 0 || std::max(pixels, channels) > 4095) {
    core.trap("invalid-argument", call,
              format("cSize is %zu and hSize * wSize is %zu; each may be at most 4095, and the "
                     "second must fill whole 32-byte blocks",
                     channels, pixels));
  }
  if (channels > 1 && target.data == source.data)
    core.report(Severity::kError, "overlap", call, "this Transpose cannot work in place");

  Instruction instruction(core, call, Pipe::kV);
  transpose_matrices(instruction, target, source, shape.count, channels_go_last ? channels : pixels,
                     channels_go_last ? pixels : channels);
  if (channels == 1) return;  // CANN only copies
  const size_t squares = channels_go_last ? channels + 2 : 2 * channels + 1;
  const size_t scratch_bytes = squares * (size == 1 ? 32 : 16) * kBlockBytes;
  const size_t bytes = shape.count * channels * pixels * size;
  if (overlap(scratch.data, scratch_bytes, source.data, bytes) ||
      overlap(scratch.data, scratch_bytes, target.data, bytes)) {
    return report_scratch_on_operand(core, call);
  }
  spoil_if_it_fits(instruction, scratch, scratch_bytes);
}

}  // namespace comm_ops::sim
