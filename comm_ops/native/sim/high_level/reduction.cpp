#include "sim/high_level/reduction.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

// Where CANN first folds a run of `count` onto itself: the largest power of two below it.
size_t fold_point(size_t count) {
  return count < 2 ? 0 : size_t{1} << (63 - __builtin_clzl(count - 1));
}

Real combine(Fold fold, Real a, Real b, bool is_bitwise) {
  if (is_bitwise) {
    const int x = a.value, y = b.value;
    return Real(fold == Fold::kAny ? x | y : x & y, garbage_of(a, b));
  }
  if (fold == Fold::kSum || fold == Fold::kMean) return a + b;
  if (fold == Fold::kProd) return a * b;
  return fold == Fold::kMax || fold == Fold::kAny ? larger_of(a, b) : smaller_of(a, b);
}

// Works in place on `count` values that lie `step` apart.
Real fold_run(Fold fold, Real* run, size_t count, size_t step, bool is_bitwise) {
  for (size_t left = count, point = fold_point(count); point > 0; left = point, point /= 2) {
    for (size_t i = 0; i + point < left; ++i) {
      run[i * step] = combine(fold, run[i * step], run[(i + point) * step], is_bitwise);
    }
  }
  return fold == Fold::kMean ? *run * (1.0f / count) : *run;
}

// What a reduction along rows overwrites: of its scratch, or with isReuseSource of its source.
size_t working_bytes_along_rows(Fold fold, const View& source, const Grid& grid) {
  const size_t row_bytes = size_t{grid.length} * source.element_bytes;
  if (fold == Fold::kProd) {
    return (grid.rows - 1) * kBlockBytes + std::max(fold_point(grid.length) * 4, kBlockBytes);
  }
  if (fold == Fold::kSum || fold == Fold::kMean) {
    if (row_bytes <= kRepeatBytes) return 0;
    // Rows go in batches, each of which starts a repeat for each earlier row into the scratch.
    constexpr size_t kBatch = 248;
    const size_t per_row = fold_point(grid.length) * sizeof(float);
    const size_t earlier = (grid.rows - 1) / kBatch * kBatch;
    const size_t last = earlier * kRepeatBytes + (grid.rows - earlier) * per_row;
    return earlier == 0 ? last
                        : std::max(last, (earlier - kBatch) * kRepeatBytes + kBatch * per_row);
  }
  if (row_bytes <= kBlockBytes) return 0;
  return grid.rows * (row_bytes < kRepeatBytes ? kBlockBytes : kRepeatBytes);
}

void use_scratch_to_fold(Routine& routine, const Scratch& scratch, const View& source,
                         const Grid& grid, Fold fold, bool along_rows, bool reuses_source) {
  if (along_rows && source.type == ElementType::kUint8) {
    return routine.use_scratch(scratch, grid.pitch * sizeof(Half) + grid.rows * kBlockBytes);
  }
  const size_t working = along_rows ? working_bytes_along_rows(fold, source, grid)
                                    : fold_point(grid.rows) * grid.pitch * source.element_bytes;
  const size_t fixed = along_rows && fold == Fold::kProd ? kRepeatBytes : 0;
  routine.use_scratch(scratch, fixed + (reuses_source ? 0 : working));
  if (reuses_source) routine.reuse(source, working);
}

}  // namespace

void sum_rows(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
              const Grid& grid, Fold fold, bool widens) {
  if (this_core().is_cube) return;
  Routine routine(call);
  if (grid.length == 0 || grid.length > grid.pitch || grid.pitch % per_block(source) != 0) {
    const std::string rule =
        format("n is %u and inner %u; inner must be at least n and fill whole 32-byte blocks",
               grid.length, grid.pitch);
    // It only says where the next row starts, and where a widened row ends. A chip stops if either
    // is inside a block.
    const bool finds_rows = grid.rows <= 1 || grid.pitch % per_block(source) == 0;
    const bool finds_end = !widens || (grid.pitch % 8 == 0 && grid.pitch >= grid.length);
    routine.require(finds_rows && finds_end, "%s", rule.c_str());
    routine.core.report(Severity::kWarning, "invalid-argument", call,
                        rule + ", though CANN's source gives the plain result here");
    if (grid.length == 0) return;
  }
  // The scratch holds the sum of each repeat of a row, after the widened row if there is one.
  const ElementType type = widens ? ElementType::kFloat : source.type;
  const size_t repeats = divide_up(grid.length * size_of(type), kRepeatBytes);
  if (widens || repeats > 1) {
    routine.use_scratch(scratch, (repeats + (widens ? grid.pitch : 0)) * size_of(type));
  }
  const Reals values = routine.load(source, grid);
  if (!widens) routine.let_scratch_be_last_operand();
  const Real factor = fold == Fold::kMean ? rounded(1.0f / grid.length, type) : 1;
  Reals sums;
  for (size_t row = 0; row < grid.rows; ++row) {
    sums.push_back(sum_of(&values[row * grid.length], grid.length, type) * factor);
  }
  routine.store(target, flat(grid.rows), sums);
  if (grid.rows == 1) routine.let_scratch_be_last_operand();
}

void fold_matrix(const Call& call, const Local& target, const Local& source, const Scratch& scratch,
                 const uint32_t* shape, Fold fold, bool along_rows, bool reuses_source) {
  if (this_core().is_cube) return;
  Routine routine(call);
  const Grid grid = {shape[0], shape[1], uint32_t(round_up(shape[1], per_block(source)))};
  routine.require(grid.rows > 0 && grid.length > 0, "the shape is %u x %u, which is empty",
                  grid.rows, grid.length);
  Reals values = routine.load(source, grid), results;
  use_scratch_to_fold(routine, scratch, source, grid, fold, along_rows, reuses_source);
  const bool is_bitwise = !along_rows && source.type == ElementType::kUint8;
  for (size_t i = 0; i < (along_rows ? grid.rows : grid.length); ++i) {
    results.push_back(along_rows ? fold_run(fold, &values[i * grid.length], grid.length, 1, false)
                                 : fold_run(fold, &values[i], grid.rows, grid.length, is_bitwise));
  }
  routine.store(target, flat(results.size()), results);
}

void sum_of_xors(const Call& call, const Local& target, const Local& a, const Local& b,
                 const Scratch& scratch, uint32_t count, bool reuses_source) {
  if (this_core().is_cube) return;
  Routine routine(call);
  // It does not work in rounds, so each slice must hold all the elements.
  const uint32_t granule = round_up(count, 32);
  routine.use_scratch_slices(scratch, {reuses_source ? 2u : 3u, sizeof(int16_t), granule}, count);
  if (reuses_source) routine.reuse(b, count * sizeof(int16_t));
  const Words x = routine.load_words(a, flat(count)), y = routine.load_words(b, flat(count));
  Reals xors;
  for (size_t i = 0; i < count; ++i) {
    xors.emplace_back(x[i].value ^ y[i].value, garbage_of(x[i], y[i]));
  }
  const Real sum = smaller_of(larger_of(sum_of(xors.data(), count), INT16_MIN), INT16_MAX);
  routine.store(target, flat(1), {sum});
}

// As in CANN, halves are added in float and rounded once.
void cumulative_sum(const Call& call, const Local& target, const Local& last_row,
                    const Local& source, const Scratch& scratch, uint32_t rows, uint32_t columns,
                    bool along_rows) {
  if (this_core().is_cube) return;
  Routine routine(call);
  routine.require(rows > 0 && columns > 0 && columns % per_block(source) == 0,
                  "outter is %u and inner %u; both must be above 0, and inner must fill whole "
                  "32-byte blocks",
                  rows, columns);
  const bool is_half = source.type == ElementType::kHalf;
  if (along_rows) {
    // Rows are transposed there and back, 16 at a time. Halves take a third copy, to widen them.
    const size_t unit = size_t{16} * columns * source.element_bytes * (is_half ? 3 : 2);
    routine.use_scratch_units(scratch, unit, divide_up(rows, 16));
  } else if (is_half) {
    routine.use_scratch(scratch, size_t{rows} * columns * sizeof(float));
  }
  Reals sums = routine.load(source, dense(rows, columns));
  const size_t step = along_rows ? 1 : columns;
  for (size_t i = step; i < sums.size(); ++i) {
    if (!along_rows || i % columns != 0) sums[i] = sums[i - step] + sums[i];
  }
  routine.store(target, dense(rows, columns), sums);
  if (last_row.present())
    routine.store(last_row, flat(columns), {sums.end() - columns, sums.end()});
}

}  // namespace comm_ops::sim
