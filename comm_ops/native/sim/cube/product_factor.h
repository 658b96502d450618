// A in L0A, or B in L0B, as Mmad reads it.
#pragma once

#include "cube/product_state.h"
#include "matmul/matrix.h"

namespace comm_ops::sim {

// Both are made of lines along k: the rows of A and the columns of B. A fractal has 32 bytes of
// each of 16 lines.
class CubeFactor {
 public:
  // A's fractals follow each other along k, `depth_fractals` of them. A single row has none: its
  // elements simply follow each other.
  static CubeFactor left(const View& view, size_t rows, size_t depth, size_t depth_fractals);
  // B's fractals follow each other along n.
  static CubeFactor right(const View& view, size_t columns, size_t depth);

  // Announces the read, and notes in `garbage` the lines that have any in their first `depth`
  // elements. Call it before the others.
  void read(Instruction& instruction, int operand, GarbageOrigins& garbage) const;
  // The lines as the rows of a matrix, which lives in `storage`. An int4 becomes an int8.
  Matrix lines(std::vector<float>& storage) const;
  // The same for a sparse B, whose lines get twice as long. `indices` are those of its first byte.
  Matrix sparse_lines(const uint8_t* indices, std::vector<float>& storage) const;

  size_t line_count() const { return line_count_; }

 private:
  CubeFactor(const View& view, size_t line_count, size_t depth, size_t group_step,
             size_t depth_step);
  // Of the block that has bytes `32 * block` and on of a line.
  size_t offset_of(size_t line, size_t block) const {
    return line / kFractalSide * group_step_ + line % kFractalSide * kBlockBytes +
           block * depth_step_;
  }

  View view_;
  size_t line_count_;  // with the padding of the last fractals
  size_t depth_;
  size_t line_bytes_;
  size_t line_blocks_;
  size_t group_step_;  // in bytes, from 16 lines to the next
  size_t depth_step_;  // in bytes, from a block of a line to the next
};

constexpr size_t kFactorFractalBytes = kFractalSide * kBlockBytes;

}  // namespace comm_ops::sim
