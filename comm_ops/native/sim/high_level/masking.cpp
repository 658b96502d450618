#include "sim/high_level/masking.h"

#include "high_level/routine.h"

namespace comm_ops::sim {

void select_by_bytes(const MaskedCall& what, uint32_t count, float scalar, bool replaces_where_set,
                     bool reuses_mask) {
  if (this_core().is_cube) return;
  Routine routine(what.call);
  const auto [rows, length, pitch] = what.shape;
  const bool has_gaps = pitch != length;
  routine.require(!has_gaps || (pitch > length && size_t{rows} * length >= count),
                  "a source of %u elements does not match %u rows of %u, with masks of %u", count,
                  rows, length, pitch);
  // The gaps are squeezed out first: in the mask itself, or into the scratch.
  const size_t squeezed = has_gaps ? round_up(count * what.mask.element_bytes, kBlockBytes) : 0;
  if (reuses_mask) routine.reuse(what.mask, squeezed);
  const size_t fixed = reuses_mask ? 0 : squeezed;
  if (routine.size_of_scratch(what.scratch) < fixed + kRepeatBytes + 64) {
    routine.use_scratch_units(what.scratch, 64, 1, fixed + kRepeatBytes);
  } else {
    const size_t room = routine.size_of_scratch(what.scratch) - kRepeatBytes;
    routine.use_scratch(what.scratch, std::min(room, fixed + count * sizeof(Half)));
  }

  const Words mask =
      routine.load_words(what.mask, has_gaps ? Grid{rows, length, pitch} : flat(count));
  Reals values = routine.load(what.source, flat(count));
  for (size_t i = 0; i < count; ++i) {
    if ((mask[i].value != 0) == replaces_where_set) values[i] = scalar;
    values[i].garbage = garbage_of(mask[i], values[i]);
  }
  routine.store(what.target, flat(count), values);
}

void drop_out(const MaskedCall& what, float kept_share, uint32_t mode, bool is_prepared) {
  if (this_core().is_cube) return;
  Routine routine(what.call);
  const auto [rows, length, pitch] = what.shape;
  if (mode == 0) mode = length < pitch ? 1 : length == pitch ? 2 : length == 8 * pitch ? 3 : 4;
  const bool has_bits = mode >= 3, has_gaps = mode == 1 || mode == 4;
  const size_t count = size_t{rows} * length;
  const uint32_t row_bytes = has_bits ? length / 8 : length;
  routine.require(kept_share > 0 && kept_share <= 1, "keepProb is %g", kept_share);
  routine.require(!has_gaps || (pitch % kBlockBytes == 0 && pitch >= row_bytes &&
                                length % (has_bits ? 16 : 2) == 0),
                  "rows of %u elements do not suit masks of %u bytes", length, pitch);
  if (has_gaps) routine.reuse(what.mask, size_t{rows} * row_bytes);
  if (!has_bits) {
    // The mask is widened to halves, and for a float source from there to floats.
    routine.use_scratch_slices(what.scratch, {1, what.source.element_bytes == 2 ? 2u : 6u}, count);
  } else if (!is_prepared) {
    routine.use_scratch(what.scratch, kRepeatBytes);
  }

  const Grid mask_grid =
      has_gaps ? Grid{rows, row_bytes, pitch} : flat(has_bits ? divide_up(count, 8) : count);
  const Reals mask = routine.load(what.mask, mask_grid);
  Reals values = routine.load(what.source, flat(count));
  const Real gain = rounded(1 / kept_share, what.source.type);
  for (size_t i = 0; i < count; ++i) {
    if (!has_bits) {
      values[i] = rounded(values[i] * mask[i], what.source.type) * gain;
      continue;
    }
    values[i] = static_cast<int>(mask[i / 8].value) >> i % 8 & 1 ? values[i] * gain : 0;
    values[i].garbage = garbage_of(mask[i / 8], values[i]);
  }
  routine.store(what.target, flat(count), values);
}

}  // namespace comm_ops::sim
