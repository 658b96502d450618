// DataCopy of slices, and between rows in GM and the strips of the NZ layout in UB. As in CANN,
// each is a series of plain copies.
#include "sim/copy_layouts.h"

#include "core/instruction.h"
#include "cube/l1_copies.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kStripColumns = 16;

View after(View view, size_t elements) {
  view.data += elements * view.element_bytes;
  return view;
}

// The first element of each line along axis 0.
std::vector<size_t> line_starts(const Slices& slices, uint32_t rank, bool has_sizes) {
  std::vector<size_t> starts = {slices.axes[0].startIndex};
  size_t pitch = 1;
  for (uint32_t axis = 1; axis < rank; ++axis) {
    pitch *= has_sizes ? slices.axes[axis - 1].shapeValue : slices.shape.shape[axis - 1];
    const AscendC::SliceInfo& slice = slices.axes[axis];
    std::vector<size_t> outer;
    for (size_t index = slice.startIndex; index <= slice.endIndex; index += slice.stride + 1) {
      for (const size_t start : starts) outer.push_back(start + index * pitch);
    }
    starts = std::move(outer);
  }
  return starts;
}

// Copies `rows` rows whose starts are so many bytes apart.
void copy_rows(const Call& call, const View& target, size_t target_pitch, const View& source,
               size_t source_pitch, size_t rows, size_t bytes) {
  constexpr size_t kMostRows = 4095;
  const auto gap = [&](const View& view, size_t pitch) {
    return pitch - (view.is_global() ? bytes : round_up(bytes, kBlockBytes));
  };
  for (size_t row = 0; row < rows; row += kMostRows) {
    copy_padded(call, after(target, row * target_pitch / target.element_bytes),
                after(source, row * source_pitch / source.element_bytes),
                {std::min(kMostRows, rows - row), bytes, gap(source, source_pitch),
                 gap(target, target_pitch)},
                {});
  }
}

void check_strips(const Call& call, const Strips& shape, size_t strip_columns) {
  checked(call, "ndNum", shape.matrices);
  checked(call, "nValue", shape.rows);
  checked(call, "dValue", shape.columns);
  checked(call, "the stride of matrices in GM", shape.gm_matrix, shape.matrices > 1);
  checked(call, "the stride of matrices in UB", shape.ub_matrix, shape.matrices > 1);
  checked(call, "the stride of rows in GM", shape.gm_row, shape.rows > 1);
  checked(call, "the stride of rows in UB", shape.ub_row, shape.rows > 1);
  checked(call, "the stride of strips", shape.ub_strip, shape.columns > strip_columns);
}

}  // namespace

void copy_slices(const Call& call, const Slices& target, const Slices& source, uint32_t rank) {
  Core& core = enter(call);
  const bool has_sizes = source.axes[0].shapeValue != 0;
  if (rank < 1 || rank > K_MAX_SHAPE_DIM ||
      (!has_sizes && rank > 1u + std::min(target.shape.shapeDim, source.shape.shapeDim))) {
    core.fail(
        "invalid-argument", call,
        format("slices of %u dimensions need 1 to 8, and sizes from shapeValue or SetShapeInfo",
               rank));
  }
  const std::vector<size_t> to = line_starts(target, rank, has_sizes);
  const std::vector<size_t> from = line_starts(source, rank, has_sizes);
  const AscendC::SliceInfo& line = source.axes[0];
  const size_t size = source.view.element_bytes;
  const size_t bytes = line.burstLen * kBlockBytes;
  if (to.size() != from.size() || bytes == 0) {
    core.fail("invalid-argument", call,
              format("the slices have %zu and %zu lines, in bursts of %u blocks", to.size(),
                     from.size(), line.burstLen));
  }
  const size_t bursts =
      (line.endIndex - line.startIndex + 1 + line.stride) / (bytes / size + line.stride);
  const auto pitch = [&](const Slices& slices) {
    const size_t gap = slices.axes[0].stride * size;
    return bytes + (slices.view.is_global() ? gap : gap / kBlockBytes * kBlockBytes);
  };
  for (size_t i = 0; i < to.size(); ++i) {
    copy_rows(call, after(target.view, to[i]), pitch(target), after(source.view, from[i]),
              pitch(source), bursts, bytes);
  }
}

void copy_to_strips(const Call& call, const View& target, const View& source, const Strips& shape) {
  Core& core = enter(call);
  refuse_tscm_on_vector_core(core, call, target);
  if (core.is_cube == (target.space == Space::kUb)) return;
  if (core.is_cube) return copy_nd_to_nz(call, target, source, shape);
  const size_t size = source.element_bytes;
  // Into UB, the strips of floats are twice as wide as those of other types.
  const size_t columns = source.type == ElementType::kFloat ? kStripColumns : kBlockBytes / size;
  check_strips(call, shape, columns);
  if (shape.matrices > 1 || shape.gm_matrix != 0 || shape.ub_matrix != 0 ||
      shape.ub_row * kBlockBytes != columns * size) {
    core.fail(
        "unsupported", call,
        "the simulator supports Nd2NzParams only for one matrix, with matrix strides of 0 and "
        "no gap between rows: for others, CANN's source and documents disagree");
  }
  for (size_t first = 0; first < shape.matrices * shape.columns; first += columns) {
    copy_rows(call, after(target, first / columns * shape.ub_strip * kBlockBytes / size),
              columns * size, after(source, first), shape.gm_row * size, shape.rows,
              std::min(columns, shape.columns - first) * size);
  }
}

void copy_from_strips(const Call& call, const View& target, const View& source,
                      const Strips& shape) {
  if (enter(call).is_cube && source.space == Space::kUb) return;
  check_strips(call, shape, kStripColumns);
  const size_t size = source.element_bytes;
  for (size_t matrix = 0; matrix < shape.matrices; ++matrix) {
    const View strips = after(source, matrix * shape.ub_matrix * kStripColumns * kStripColumns);
    for (size_t first = 0; first < shape.columns; first += kStripColumns) {
      const size_t bytes = std::min(kStripColumns, shape.columns - first) * size;
      copy_rows(call, after(target, matrix * shape.gm_matrix + first), shape.gm_row * size,
                after(strips, first * shape.ub_strip), round_up(bytes, kBlockBytes), shape.rows,
                bytes);
    }
  }
}

}  // namespace comm_ops::sim
