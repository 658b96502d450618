#include "cube/product_factor.h"

#include <cstring>
#include <utility>

namespace comm_ops::sim {

CubeFactor::CubeFactor(const View& view, size_t line_count, size_t depth, size_t group_step,
                       size_t depth_step)
    : view_(view),
      line_count_(line_count),
      depth_(depth),
      line_bytes_(ceil_div(depth * view.element_bits, 8)),
      line_blocks_(ceil_div(line_bytes_, kBlockBytes)),
      group_step_(group_step),
      depth_step_(depth_step) {}

CubeFactor CubeFactor::left(const View& view, size_t rows, size_t depth, size_t depth_fractals) {
  if (depth_fractals == 0) return {view, 1, depth, 0, kBlockBytes};
  return {view, round_up(rows, kFractalSide), depth, depth_fractals * kFactorFractalBytes,
          kFactorFractalBytes};
}

CubeFactor CubeFactor::right(const View& view, size_t columns, size_t depth) {
  const size_t padded = round_up(columns, kFractalSide);
  return {view, padded, depth, kFactorFractalBytes, padded * kBlockBytes};
}

void CubeFactor::read(Instruction& instruction, int operand, GarbageOrigins& garbage) const {
  const size_t bytes = offset_of(line_count_ - 1, line_blocks_ - 1) + kBlockBytes;
  instruction.read(view_, 0, bytes, operand);
  if (instruction.flow.garbage.empty()) return;

  // For each block, the first of its bytes that is garbage.
  struct Spoilt {
    size_t byte = kBlockBytes;
    const Call* origin = nullptr;
  };
  std::vector<Spoilt> blocks(bytes / kBlockBytes);
  const auto found = std::exchange(instruction.flow.garbage, {});
  for (const auto& [first, end, origin] : found) {
    const size_t limit = std::min(end * view_.element_bytes, bytes);
    for (size_t at = first * view_.element_bytes; at < limit; at = round_up(at + 1, kBlockBytes)) {
      Spoilt& block = blocks[at / kBlockBytes];
      if (at % kBlockBytes < block.byte) block = {at % kBlockBytes, &origin};
    }
  }
  for (size_t line = 0; line < line_count_; ++line) {
    for (size_t block = 0; block < line_blocks_ && !garbage[line]; ++block) {
      const Spoilt& spoilt = blocks[offset_of(line, block) / kBlockBytes];
      if (spoilt.origin && block * kBlockBytes + spoilt.byte < line_bytes_)
        garbage[line] = *spoilt.origin;
    }
  }
}

Matrix CubeFactor::lines(std::vector<float>& storage) const {
  const bool is_int4 = view_.element_bits == 4;
  const size_t pitch = line_blocks_ * kBlockBytes * (is_int4 ? 2 : 1);
  storage.resize(line_count_ * pitch / sizeof(float));
  auto* to = reinterpret_cast<int8_t*>(storage.data());
  for (size_t line = 0; line < line_count_; ++line) {
    for (size_t block = 0; block < line_blocks_; ++block) {
      const uint8_t* from = view_.data + offset_of(line, block);
      if (is_int4) {
        for (size_t i = 0; i < 2 * kBlockBytes; ++i) *to++ = Int4(from[i / 2] >> i % 2 * 4);
      } else {
        std::memcpy(to, from, kBlockBytes);
        to += kBlockBytes;
      }
    }
  }
  return Matrix::nd(storage.data(), is_int4 ? ElementType::kInt8 : view_.type,
                    pitch / view_.element_bytes);
}

// Each pair of values stands for four. The first is one of places 0 to 2, the second of 1 to 3.
Matrix CubeFactor::sparse_lines(const uint8_t* indices, std::vector<float>& storage) const {
  const size_t pitch = 2 * depth_ + 4;
  storage.assign(line_count_ * pitch, 0);
  for (size_t line = 0; line < line_count_; ++line) {
    for (size_t i = 0; i < depth_; ++i) {
      const size_t at = offset_of(line, i / kBlockBytes) + i % kBlockBytes;
      const size_t place = std::min(indices[at / 4] >> at % 4 * 2 & 3, 2) + i % 2;
      storage[line * pitch + i / 2 * 4 + place] += static_cast<int8_t>(view_.data[at]);
    }
  }
  return Matrix::nd(storage.data(), ElementType::kFloat, pitch);
}

void load_sparse(const Call& call, const View& target, const View& source, const View& indices,
                 const Count& first, const Count& count) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  const size_t bytes = checked(call, "repeatTimes", count) * kFactorFractalBytes;
  const size_t start = checked(call, "startIndex", first) * kFactorFractalBytes;
  if (bytes == 0) return;
  require_operand_in(core, call, "destination", target, Space::kL0b);
  require_operand_in(core, call, "source", source, Space::kL1);
  require_operand_in(core, call, "index", indices, Space::kL1);

  Instruction instruction(core, call, Pipe::kMte1);
  instruction.require_aligned(target, "destination", kFactorFractalBytes);
  instruction.require_aligned(source, "source");
  instruction.require_aligned(indices, "index");
  // A byte of indices belongs to four values.
  instruction.read(indices, start / 4, bytes / 4, 1);
  for (Dataflow::Garbage& garbage : instruction.flow.garbage) {
    garbage.first *= 4;
    garbage.end *= 4;
  }
  instruction.read(source, start, bytes);
  instruction.write(target, 0, bytes);
  std::memcpy(target.data, source.data + start, bytes);

  const LocalMemory& l0b = core.memories[Space::kL0b];
  std::vector<uint8_t>& kept = product_state(core).sparse_indices;
  kept.resize(l0b.bytes / 4);
  std::memcpy(&kept[(target.data - l0b.data) / 4], indices.data + start / 4, bytes / 4);
}

}  // namespace comm_ops::sim
