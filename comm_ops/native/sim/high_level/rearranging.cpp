#include "sim/high_level/rearranging.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

using AscendC::TransposeType;

constexpr size_t kFractal = 16;

// A stack of matrices whose sides are padded to whole fractals. An NZ matrix lies in strips of 16
// columns.
struct Matrices {
  size_t rows;
  size_t columns;
  bool is_nz;

  size_t size() const { return rows * columns; }
  size_t place(size_t matrix, size_t row, size_t column) const {
    const size_t in_nz = (column / kFractal * rows + row) * kFractal + column % kFractal;
    return matrix * size() + (is_nz ? in_nz : row * columns + column);
  }
};

// From [B, A1, A2, A3] to [B, A2, A1, A3].
Words swap_middle_axes(Routine& routine, const Local& source, const Scratch& scratch,
                       const ConfusionTransposeTiling& tiling, bool to_nz) {
  const size_t batches = tiling.param1, rows_at_once = tiling.param7;
  const Matrices from = {tiling.param4, tiling.param3, true};
  const Matrices to = {tiling.param2, tiling.param3, to_nz};
  routine.require(rows_at_once > 0, "its tiling was made for less scratch than one fractal takes");
  const size_t spanned = (kFractal - 1) * rows_at_once + std::min(rows_at_once, from.rows);
  routine.use_scratch(scratch, spanned * source.element_bytes);

  const Words values = routine.load_words(source, flat(batches * to.rows * from.size()));
  Words moved(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t matrix = i / from.size(), row = i / from.columns % from.rows;
    const size_t column = i % from.columns;
    moved[to.place(matrix / to.rows * from.rows + row, matrix % to.rows, column)] =
        values[from.place(matrix, row, column)];
  }
  return moved;
}

// Between [B, S, N * D] and [B, N, S, D]. The padding of the result is zero.
Words split_or_join_heads(Routine& routine, const Local& source, const Scratch& scratch,
                          const ConfusionTransposeTiling& tiling, TransposeType type) {
  const bool splits = type <= TransposeType::TRANSPOSE_NZ2ND_012_WITH_N;
  const bool to_nz = type == TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N ||
                     type == TransposeType::TRANSPOSE_NZ2NZ_012_WITHOUT_N;
  const size_t batches = tiling.param1, heads = tiling.param2, depth = tiling.param3;
  const size_t rows = kFractal * (splits && to_nz ? tiling.param7 : tiling.param6);
  const Matrices joined = {rows, round_up(heads * depth, kFractal), splits || to_nz};
  const Matrices split = {rows, round_up(depth, kFractal), !splits || to_nz};
  routine.use_scratch(scratch, 2 * kFractal * kFractal * source.element_bytes);

  const size_t sizes[] = {batches * heads * split.size(), batches * joined.size()};
  const Words values = routine.load_words(source, flat(sizes[splits]));
  Words moved(sizes[!splits]);
  for (size_t i = 0; i < batches * heads * rows * depth; ++i) {
    const size_t head = i / (rows * depth), row = i / depth % rows, column = i % depth;
    const size_t places[] = {split.place(head, row, column),
                             joined.place(head / heads, row, head % heads * depth + column)};
    moved[places[!splits]] = values[places[splits]];
  }
  return moved;
}

Words transpose_plainly(Routine& routine, const Local& source,
                        const ConfusionTransposeTiling& tiling) {
  const size_t rows = tiling.param1, columns = tiling.param2;
  routine.require(rows % kFractal == 0 && columns % per_block(source) == 0,
                  "the matrix is %zu x %zu, but needs a multiple of 16 rows of whole blocks", rows,
                  columns);
  const Words values = routine.load_words(source, flat(rows * columns));
  Words moved(values.size());
  for (size_t i = 0; i < values.size(); ++i) moved[i % columns * rows + i / columns] = values[i];
  return moved;
}

}  // namespace

void transpose_by_tiling(const Call& call, const Local& target, const Local& source,
                         const Scratch& scratch, TransposeType type,
                         const ConfusionTransposeTiling& tiling) {
  if (this_core().is_cube) return;
  Routine routine(call);
  routine.require(
      type >= TransposeType::TRANSPOSE_NZ2ND_0213 && type <= TransposeType::TRANSPOSE_ND2ND_ONLY,
      "with a tiling, the type must be from 1 to 7, not %d", static_cast<int>(type));
  routine.require(tiling.param0 == per_block(source), "its tiling is empty, or for another type");
  const Words moved = type == TransposeType::TRANSPOSE_ND2ND_ONLY
                          ? transpose_plainly(routine, source, tiling)
                      : type <= TransposeType::TRANSPOSE_NZ2NZ_0213
                          ? swap_middle_axes(routine, source, scratch, tiling,
                                             type == TransposeType::TRANSPOSE_NZ2NZ_0213)
                          : split_or_join_heads(routine, source, scratch, tiling, type);
  routine.store_words(target, flat(moved.size()), moved);
}

void pad_rows(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
              const Count& left_pad, const Count& right_pad, uint64_t filler,
              const PadTiling& tiling) {
  if (this_core().is_cube) return;
  Routine routine(call);
  const Grid from = dense(tiling.srcHeight, tiling.srcWidth);
  // Rows of whole blocks keep their width, and the filler replaces what follows the data.
  const bool is_aligned = from.length % per_block(source) == 0;
  checked(call, "leftPad", left_pad, !is_aligned);
  const size_t left = is_aligned ? 0 : left_pad.kept;
  const uint32_t right = checked(call, "rightPad", right_pad);
  const size_t end = is_aligned ? tiling.srcOriWidth : left + from.length;
  const size_t width = is_aligned ? from.length : end + right;
  routine.require(from.rows > 0 && end + right <= round_up(from.length, per_block(source)),
                  "%u rows of %zu elements and %u of padding reach past their last block",
                  from.rows, end, right);
  if (!is_aligned) {
    routine.require(tiling.tmpBuffer2Offset > 0, "its tiling was made for too little scratch");
    routine.use_scratch(scratch, 2 * size_t{tiling.tmpBuffer2Offset} * source.element_bytes);
  }
  const Words values = routine.load_words(source, from);
  Words padded;
  for (size_t i = 0; i < from.rows * width; ++i) {
    const size_t column = i % width;
    const bool is_filler = column < left || (column >= end && column < end + right);
    padded.push_back(is_filler ? Word(filler) : values[i / width * from.length + column - left]);
  }
  routine.store_words(target, flat(padded.size()), padded);
}

void unpad_rows(const Call& call, const Local& target, const Local& source, const Count& right_pad,
                const UnPadTiling& tiling) {
  if (this_core().is_cube) return;
  Routine routine(call);
  const uint32_t dropped = checked(call, "rightPad", right_pad);
  if (dropped >= tiling.srcWidth || tiling.srcWidth % per_block(source) != 0) {
    const std::string rule =
        format("rows of %u elements must fill whole blocks, and be longer than the %u to drop",
               tiling.srcWidth, dropped);
    // Whole blocks only say where the next row starts.
    routine.require(dropped < tiling.srcWidth && tiling.srcHeight <= 1, "%s", rule.c_str());
    routine.core.report(Severity::kWarning, "invalid-argument", call,
                        rule + ", though CANN's source gives the plain result here");
  }
  const Words kept =
      routine.load_words(source, {tiling.srcHeight, tiling.srcWidth - dropped, tiling.srcWidth});
  routine.store_words(target, flat(kept.size()), kept);
}

}  // namespace comm_ops::sim
