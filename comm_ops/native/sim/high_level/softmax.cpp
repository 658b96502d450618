#include "sim/high_level/softmax.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

using AscendC::SoftMaxShapeInfo;
using softmax::kFloatsInRepeat;

// NZ data lies in strips of this many columns.
constexpr uint32_t kStrip = 16;

SoftMaxShapeInfo shape_from(const AscendC::ShapeInfo& info) {
  const auto split = [](const uint32_t* sizes, int rank, uint32_t& rows, uint32_t& length) {
    rows = rank > 0;
    for (int i = 0; i + 1 < rank; ++i) rows *= sizes[i];
    length = rank > 0 ? sizes[rank - 1] : 0;
  };
  SoftMaxShapeInfo shape;
  split(info.shape, info.shapeDim, shape.srcM, shape.srcK);
  split(info.originalShape, info.originalShapeDim, shape.oriSrcM, shape.oriSrcK);
  return shape;
}

class Softmax {
 public:
  Softmax(const Call& call, const SoftmaxPlan& plan, const SoftmaxTensors& tensors)
      : routine_(call), plan_(plan), tensors_(tensors) {
    const bool is_given = plan.shape.srcM != 0 && plan.shape.srcK != 0;
    const SoftMaxShapeInfo shape = is_given ? plan.shape : shape_from(plan.source_shape);
    const SoftMaxTiling& tiling = plan.tiling;
    const bool is_trusted = !plan.config.isCheckTiling && plan.kind != SoftmaxKind::kPlain;
    follows_tiling_ = (is_trusted && !plan.is_nz) ||
                      (shape.srcM == tiling.srcM && shape.srcK == tiling.srcK && !plan.is_nz);
    rows_ = follows_tiling_ ? tiling.srcM : shape.srcM;
    pitch_ = follows_tiling_ ? tiling.srcK : shape.srcK;
    if (!follows_tiling_ && !plan.is_nz && plan.kind <= SoftmaxKind::kLog) rows_ = shape.oriSrcM;
    const bool is_constant = plan.config.oriSrcM != 0 && plan.config.oriSrcK != 0;
    length_ = is_constant ? plan.config.oriSrcK : shape.oriSrcK;
    if (plan.kind == SoftmaxKind::kSimple) length_ = pitch_;
    routine_.require(rows_ > 0 && length_ > 0 && length_ <= pitch_ &&
                         pitch_ % (plan.is_nz ? kStrip : per_block(tensors.source)) == 0,
                     "it has %u rows of %u elements, padded to %u. Give it a SoftMaxShapeInfo, or "
                     "its source a ShapeInfo, with rows padded to whole blocks",
                     rows_, length_, pitch_);
  }

  void use_scratch(const Scratch& scratch) {
    const auto [planned, used] = floats_for_a_row();
    if (planned == 0) return;
    uint32_t at_once = plan_.tiling.splitM;
    if (follows_tiling_) {
      routine_.require(at_once > 0, "its tiling was made for less scratch than one row takes");
    } else {
      const size_t fitting = routine_.size_of_scratch(scratch) / sizeof(float) / planned;
      if (fitting == 0) return routine_.use_scratch_units(scratch, planned * sizeof(float), 1);
      at_once = softmax::rows_at_once(fitting, rows_);
    }
    const size_t shifts = plan_.kind == SoftmaxKind::kFlashV3 ? pitch_ : 0;
    routine_.use_scratch(scratch, (size_t{at_once} * used + shifts) * sizeof(float));
    if (plan_.reuses_source && tensors_.source.type == ElementType::kFloat) {
      routine_.reuse(tensors_.source, size_t{rows_} * pitch_ * sizeof(float));
    }
  }

  void run_backward() {
    Reals values = load_matrix(tensors_.source);
    const Reals gradient = load_matrix(tensors_.gradient);
    Reals sums, products(length_);
    for (size_t first = 0; first < values.size(); first += pitch_) {
      for (size_t i = 0; i < length_; ++i) products[i] = values[first + i] * gradient[first + i];
      sums.push_back(sum_of(products.data(), length_));
      for (size_t i = first; i < first + pitch_; ++i) {
        values[i] = (gradient[i] - sums.back()) * values[i];
      }
    }
    if (plan_.kind == SoftmaxKind::kGradientFront) return store_for_rows(tensors_.target, sums);
    store_matrix(values);
  }

  void run_forward() {
    Reals values = load_matrix(tensors_.source);
    const bool has_history = plan_.is_update || plan_.kind == SoftmaxKind::kSimple;
    sums_ = has_history ? load_for_rows(tensors_.old_sum) : Reals(rows_);
    maxima_ = has_history ? load_for_rows(tensors_.old_max) : Reals(rows_);
    means_ = has_history ? load_for_rows(tensors_.old_mean) : Reals(rows_);
    rescales_ = own_maxima_ = Reals(rows_);
    for (size_t row = 0; row < rows_; ++row) forward_row(&values[row * pitch_], row);

    store_matrix(values);
    store_for_rows(tensors_.sum, sums_);
    store_for_rows(tensors_.max, maxima_);
    store_for_rows(tensors_.mean, means_);
    if (!plan_.is_update) return;
    store_for_rows(tensors_.rescale, rescales_);
    store_for_rows(tensors_.own_max, own_maxima_);
  }

 private:
  struct Floats {
    uint32_t planned;  // what CANN divides the scratch by
    uint32_t used;     // what it overwrites on every path
  };

  Floats floats_for_a_row() const {
    const bool is_half = tensors_.source.type == ElementType::kHalf;
    const Local& sums = tensors_.sum.present() ? tensors_.sum : tensors_.old_sum;
    const uint32_t width = sums.present() ? per_block(sums) : 8;
    const uint32_t copy = is_half ? pitch_ : 0;
    const uint32_t partial = length_ > kFloatsInRepeat ? kFloatsInRepeat : 0;
    if (plan_.kind == SoftmaxKind::kSimple && !is_half) return {0, 0};
    if (plan_.kind >= SoftmaxKind::kGradient) {
      const uint32_t copies = is_half ? 3 * pitch_ : pitch_;
      const bool has_one_sum = plan_.kind == SoftmaxKind::kGradientFront && !plan_.is_nz;
      return {copies + kFloatsInRepeat + (is_half ? 32 : has_one_sum ? 8 : 16), copies};
    }
    if (plan_.is_nz) return {pitch_ + kStrip, is_half ? pitch_ : kStrip};
    const uint32_t plain = width + copy + kFloatsInRepeat;
    switch (plan_.kind) {
      case SoftmaxKind::kSimple:
        return {plain, copy};
      case SoftmaxKind::kFlash:
        return {2 * pitch_ + (plan_.is_update ? 4 : 2) * width, copy + partial};
      case SoftmaxKind::kFlashV3:
        return {plain, plain + (plan_.is_update ? 3 : 2) * width};
      default:
        return {plain, copy + partial + (plan_.is_update ? width : 0)};
    }
  }

  void forward_row(Real* values, size_t row) {
    const SoftmaxKind kind = plan_.kind;
    Real &max = maxima_[row], &sum = sums_[row], &rescale = rescales_[row];
    Real shift = 0, old_max = max;
    if (kind == SoftmaxKind::kFlashV3) shift = center(values, means_[row], old_max);
    if (kind != SoftmaxKind::kSimple) {
      own_maxima_[row] = values[0];
      for (size_t i = 1; i < length_; ++i) {
        own_maxima_[row] = larger_of(own_maxima_[row], values[i]);
      }
      max = own_maxima_[row] + shift;
      if (plan_.is_update) max = larger_of(max, old_max);
    }
    for (size_t i = 0; i < pitch_; ++i) values[i] = exp_of(values[i] - (max - shift));
    if (kind != SoftmaxKind::kSimple) {
      if (plan_.is_update) rescale = exp_of(old_max - max);
      const Real kept = rescale * sum;
      sum = kept + sum_of(values, length_);
      if (kind == SoftmaxKind::kFlash) rescale = kept / sum;
    }
    if (kind == SoftmaxKind::kFlashV2 || kind == SoftmaxKind::kFlashV3) return;
    for (size_t i = 0; i < pitch_; ++i) {
      values[i] = values[i] / sum;
      if (kind == SoftmaxKind::kLog) values[i].value = std::log10(values[i].value);
    }
  }

  // SoftmaxFlashV3 undoes a shift by the means of eight parts of the row. This also brings the
  // running mean and the old maximum up to date, and returns what to add to the row's maximum.
  Real center(Real* values, Real& mean, Real& old_max) {
    constexpr uint32_t kParts = 8, kHead = kParts * kFloatsInRepeat;
    const AscendC::SoftMaxParams& params = plan_.shift;
    routine_.require(params.splitMeanCnt == kParts && length_ >= kHead && length_ % 64 == 0 &&
                         params.loopCnt > 0,
                     "it needs a splitMeanCnt of 8, a loopCnt above 0, and rows of whole repeats "
                     "with at least 512 elements");
    // After the first eight repeats, CANN adds up each part's blocks, not its own stretch.
    Real parts[kParts];
    for (size_t i = 0; i < length_; ++i) {
      Real& part = parts[i < kHead ? i / kFloatsInRepeat : i % kFloatsInRepeat / 8];
      part = part + values[i];
    }
    const uint32_t part_length = length_ / kParts;
    for (Real& part : parts) part = part * (1.0f / part_length);
    const Real own_mean = sum_of(parts, kParts) * (1.0f / kParts);
    const float gain = params.alpha / (1 - params.alpha);
    for (size_t i = 0; i < length_; ++i) {
      values[i] = values[i] - (own_mean - parts[i / part_length]) * gain;
    }
    const Real old_mean = mean;
    mean = plan_.is_update ? (old_mean * (params.loopCnt - 1.0f) + own_mean) / params.loopCnt
                           : own_mean;
    old_max = old_max + (old_mean - mean) * gain;
    return (own_mean - mean) * gain;
  }

  size_t place_in_nz(size_t index) const {
    const size_t row = index / pitch_, column = index % pitch_;
    return (column / kStrip * rows_ + row) * kStrip + column % kStrip;
  }

  Reals load_matrix(const Local& tensor) {
    const Reals stored = routine_.load(tensor, dense(rows_, pitch_));
    if (!plan_.is_nz) return stored;
    Reals values;
    for (size_t i = 0; i < stored.size(); ++i) values.push_back(stored[place_in_nz(i)]);
    return values;
  }

  void store_matrix(const Reals& values) {
    Reals stored = values;
    for (size_t i = 0; plan_.is_nz && i < values.size(); ++i) stored[place_in_nz(i)] = values[i];
    routine_.store(tensors_.target, dense(rows_, pitch_), stored);
  }

  uint32_t width_in(const Local& tensor) const {
    const bool is_unspread = plan_.config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
    return is_unspread && plan_.kind == SoftmaxKind::kFlashV2 && !plan_.is_nz ? 1
                                                                              : per_block(tensor);
  }

  // A chip pairs each copy of a row's value with its own columns, so they must be alike.
  Reals load_for_rows(const Local& tensor) {
    if (!tensor.present()) return Reals(rows_);
    const uint32_t width = width_in(tensor);
    const Reals spread = routine_.load(tensor, dense(rows_, width));
    Reals values;
    for (size_t i = 0; i < spread.size(); ++i) {
      if (i % width == 0) values.push_back(spread[i]);
      Real& first = values.back();
      first.garbage = garbage_of(first, spread[i]);
      if (first.garbage != 0 || !std::islessgreater(first.value, spread[i].value)) continue;
      routine_.core.report(Severity::kError, "invalid-argument", routine_.call,
                           format("%s needs each row's sum and maximum to fill a 32-byte block, "
                                  "but the block of row %zu holds different values",
                                  routine_.call.api, i / width));
    }
    return values;
  }

  void store_for_rows(const Local& tensor, const Reals& values) {
    if (tensor.present()) routine_.store_spread(tensor, width_in(tensor), values);
  }

  Routine routine_;
  const SoftmaxPlan& plan_;
  const SoftmaxTensors& tensors_;
  bool follows_tiling_;
  uint32_t rows_, length_, pitch_;
  Reals sums_, maxima_, means_, rescales_, own_maxima_;
};

}  // namespace

void apply_softmax(const Call& call, const SoftmaxPlan& plan, const SoftmaxTensors& tensors,
                   const Scratch& scratch) {
  if (this_core().is_cube) return;
  Softmax softmax(call, plan, tensors);
  softmax.use_scratch(scratch);
  plan.kind >= SoftmaxKind::kGradient ? softmax.run_backward() : softmax.run_forward();
}

bool replace_marked_rows(const Call& call, const Local& result, const Local& max, uint32_t marker,
                         float value, const SoftMaxShapeInfo& shape, bool is_nz, bool is_unspread) {
  if (this_core().is_cube) return false;
  // The scalar unit looks at the maxima.
  order_pipes(Pipe::kV, Pipe::kS);
  std::vector<uint32_t> marked;
  for (uint32_t row = 0; row < shape.srcM; ++row) {
    const Local element = max.after(row * (is_unspread ? 1 : per_block(max)));
    const void* bits = scalar_element(call, element, ScalarUse::kRead);
    if (std::memcmp(bits, &marker, max.element_bytes) == 0) marked.push_back(row);
  }
  Routine routine(call);
  const Grid row_grid =
      is_nz ? Grid{shape.srcK / kStrip, kStrip, shape.srcM * kStrip} : flat(shape.srcK);
  for (size_t row : marked) {
    routine.store(result.after(row * row_grid.length), row_grid, Reals(shape.srcK, value));
  }
  return !marked.empty();
}

}  // namespace comm_ops::sim
