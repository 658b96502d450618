#include "sim/high_level/filling.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

void use_scratch_to_broadcast(Routine& routine, const Scratch& scratch, size_t element_bytes,
                              size_t sources, const Grid& target, int axis) {
  // Bytes are broadcast as halves, from one copy in the scratch to another.
  const size_t targets = size_t{target.rows} * target.length;
  const size_t copies =
      element_bytes == 1 ? 2 * (round_up(sources, 16) + round_up(targets, 16)) : 0;
  const size_t size = std::max<size_t>(element_bytes, 2);
  if (sources == targets || sources == 1) return routine.use_scratch(scratch, copies);

  const size_t row_bytes = target.length * size;
  const bool is_aligned = row_bytes % kBlockBytes == 0;
  if (axis == 0) {
    if (!is_aligned && !routine.core.machine->is_a5()) {
      routine.core.report(Severity::kError, "invalid-argument", routine.call,
                          format("%s along axis 0 needs rows of whole 32-byte blocks, not of %u "
                                 "elements",
                                 routine.call.api, target.length));
    }
    return routine.use_scratch(scratch, copies + kBlockBytes);
  }
  // Each row takes a block, and a padded copy too if it has to be squeezed into place.
  const size_t per_row = kBlockBytes + (is_aligned ? 0 : round_up(row_bytes, kBlockBytes));
  const size_t rows_at_once = kBlockBytes / size;
  const size_t room = routine.size_of_scratch(scratch);
  if (room < copies + rows_at_once * per_row) {
    return routine.use_scratch_units(scratch, rows_at_once * per_row, 1, copies);
  }
  const size_t rows =
      std::min<size_t>(target.rows, (room - copies) / (rows_at_once * per_row) * rows_at_once);
  routine.use_scratch(scratch, copies + std::max(rows * per_row, round_up(rows, 8) * kBlockBytes));
}

// The scalar unit writes the first block. Each later block of the first repeat, and then each
// repeat, is the one before it plus a constant.
Reals real_steps(const View& target, float first, float step, size_t count) {
  const size_t block = per_block(target), repeat = block * 8;
  Reals values;
  for (size_t i = 0; i < count; ++i) {
    const size_t back = i < repeat ? block : repeat;
    const Real value =
        i < block ? Real(first + step * i) : values[i - back] + rounded(step * back, target.type);
    values.push_back(rounded(value, target.type));
  }
  return values;
}

}  // namespace

void broadcast(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
               int rank, int axis, const uint32_t* target_shape, const uint32_t* source_shape) {
  if (this_core().is_cube) return;
  const Grid to = dense(rank == 2 ? target_shape[0] : 1, target_shape[rank - 1]);
  const Grid from = dense(rank == 2 ? source_shape[0] : 1, source_shape[rank - 1]);
  const size_t sources = size_t{from.rows} * from.length, targets = size_t{to.rows} * to.length;
  // The scalar unit fetches a single element.
  if (sources == 1 && targets > 1) order_pipes(Pipe::kV, Pipe::kS);

  Routine routine(call);
  for (int i = 0; i < rank; ++i) {
    routine.require(
        source_shape[i] == target_shape[i] || (source_shape[i] == 1 && (i == axis || sources == 1)),
        "axis %d cannot go from %u to %u in a broadcast along axis %d", i, source_shape[i],
        target_shape[i], axis);
  }
  routine.require(targets <= routine.core.ub_bytes, "%u x %u elements do not fit in UB", to.rows,
                  to.length);
  if (targets == 0) return;
  use_scratch_to_broadcast(routine, scratch, source.element_bytes, sources, to, axis);
  const Words values = routine.load_words(source, from);
  Words spread;
  spread.reserve(targets);
  for (size_t row = 0; row < to.rows; ++row) {
    for (size_t column = 0; column < to.length; ++column) {
      spread.push_back(values[row % from.rows * from.length + column % from.length]);
    }
  }
  routine.store_words(target, to, spread);
}

void fill_with_steps(const Call& call, const Local& target, uint64_t first, uint64_t step,
                     int32_t count) {
  if (this_core().is_cube || count <= 0) return;
  const bool is_short = uint32_t(count) <= per_block(target);
  {
    Routine routine(call);
    routine.require(size_t(count) <= routine.core.ub_bytes, "%d elements do not fit in UB", count);
    // Past one block, CANN fills the last block to its end.
    const bool is_exact = is_short || routine.core.machine->is_a5();
    const Grid all = flat(is_exact ? count : round_up(count, per_block(target)));
    if (is_floating(target.type)) {
      routine.store(
          target, all,
          real_steps(target, load(&first, target.type), load(&step, target.type), all.length));
    } else {
      Words values;
      for (size_t i = 0; i < all.length; ++i) values.emplace_back(first + step * i);
      routine.store_words(target, all, values);
    }
  }
  // A single block is all the scalar unit's work.
  if (is_short) order_pipes(Pipe::kV, Pipe::kS);
}

}  // namespace comm_ops::sim
