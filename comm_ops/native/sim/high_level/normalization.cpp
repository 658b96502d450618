#include "sim/high_level/normalization.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

struct Moments {
  Real mean;
  Real variance;
};

// `count` values are added, and `share` is one over the number that are not padding.
Moments moments_of(const Real* values, size_t count, float share) {
  const Real mean = sum_of(values, count) * share;
  Reals squares;
  for (size_t i = 0; i < count; ++i) squares.push_back((values[i] - mean) * (values[i] - mean));
  return {mean, sum_of(squares.data(), count) * share};
}

class Norm : public Routine {
 public:
  explicit Norm(const NormCall& norm) : Routine(norm.call), norm_(norm) {}

  bool is_half() const { return norm_.source.element_bytes == 2; }
  bool reuses_source() const { return norm_.reuses_source && !is_half(); }
  Real rstd(Real variance) const { return 1 / root_of(variance + norm_.epsilon); }

  Reals load_source(uint32_t rows, uint32_t length) {
    require(rows > 0 && length > 0 && length % per_block(norm_.source) == 0,
            "it has %u rows of %u elements, which must fill whole 32-byte blocks. Did its tiling "
            "function fail?",
            rows, length);
    return load(norm_.source, dense(rows, length));
  }

  void load_weights(size_t count) {
    gamma = norm_.gamma.present() ? load(norm_.gamma, flat(count)) : Reals(count, 1);
    beta = norm_.beta.present() ? load(norm_.beta, flat(count)) : Reals(count, 0);
  }

  void use_floats(size_t count) { use_scratch(norm_.scratch, count * sizeof(float)); }

  // The statistics come first, and then three tensors of a round's size.
  template <class Tiling>
  void use_rounds(const Tiling& tiling, bool may_reuse = true) {
    const bool reuses = may_reuse && reuses_source();
    use_floats(tiling.firstTmpStartPos + size_t{tiling.oneTmpSize} * (3 - reuses));
    if (reuses) reuse(norm_.source, tiling.oneTmpSize * sizeof(float));
  }

  Real normalized(Real value, const Moments& row, Real scale, size_t weight) const {
    return (value - row.mean) * scale * gamma[weight] + beta[weight];
  }

  void store_results(const Reals& values) {
    store(norm_.target, flat(values.size()), values);
    Reals means, variances;
    for (const Moments& each : moments) {
      means.push_back(each.mean);
      variances.push_back(each.variance);
    }
    store(norm_.mean, flat(means.size()), means);
    store(norm_.variance, flat(variances.size()), variances);
  }

  // The first `counted` elements of each row make its statistics.
  void normalize_each_row(Reals values, size_t pitch, size_t counted, float share) {
    load_weights(pitch);
    for (size_t first = 0; first < values.size(); first += pitch) {
      const Moments row = moments.emplace_back(moments_of(&values[first], counted, share));
      const Real scale = rstd(row.variance);
      for (size_t i = 0; i < pitch; ++i) {
        values[first + i] = normalized(values[first + i], row, scale, i);
      }
    }
    store_results(values);
  }

  Reals gamma, beta;
  std::vector<Moments> moments;

 private:
  const NormCall& norm_;
};

}  // namespace

void rms_norm(const NormCall& what, const RmsNormTiling& tiling) {
  if (this_core().is_cube) return;
  Norm norm(what);
  const size_t pitch = tiling.hLength;
  Reals values = norm.load_source(tiling.bLength * tiling.sLength, pitch);
  norm.load_weights(pitch);
  norm.use_floats(tiling.mainBsLengthAlign + size_t{tiling.mainBshLength} * (1 + norm.is_half()));
  Reals squares(std::min<size_t>(tiling.originalHLength, pitch));
  for (size_t first = 0; first < values.size(); first += pitch) {
    Real* row = &values[first];
    for (size_t i = 0; i < squares.size(); ++i) squares[i] = row[i] * row[i];
    const Real scale =
        norm.rstd(sum_of(squares.data(), squares.size()) * tiling.reciprocalOfHLength);
    for (size_t i = 0; i < pitch; ++i) row[i] = row[i] * scale * norm.gamma[i];
  }
  norm.store(what.target, flat(values.size()), values);
}

// As in CANN, the padding of a row goes into its sums, but not into the divisor.
void layer_norm(const NormCall& what, const LayerNormTiling& tiling) {
  if (this_core().is_cube) return;
  Norm norm(what);
  norm.use_rounds(tiling);
  norm.normalize_each_row(norm.load_source(tiling.meanVarSize, tiling.hLength), tiling.hLength,
                          tiling.hLength, tiling.lastDimValueBack);
}

void deep_norm(const NormCall& what, const DeepNormTiling& tiling, const Local& branch,
               float alpha) {
  if (this_core().is_cube) return;
  Norm norm(what);
  norm.use_rounds(tiling);
  Reals values = norm.load_source(tiling.meanVarSize, tiling.hLength);
  const Reals added = norm.load(branch, flat(values.size()));
  for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * alpha + added[i];
  norm.normalize_each_row(values, tiling.hLength, std::min(tiling.originalHLength, tiling.hLength),
                          tiling.lastDimValueBack);
}

// The statistics run down the columns, and gamma and beta have a value for each row.
void batch_norm(const NormCall& what, const BatchNormTiling& tiling) {
  if (this_core().is_cube) return;
  Norm norm(what);
  norm.use_rounds(tiling, false);
  const size_t rows = tiling.originalBLength, columns = tiling.meanVarSize;
  Reals values = norm.load_source(rows, columns), column(rows);
  norm.load_weights(rows);
  for (size_t j = 0; j < columns; ++j) {
    for (size_t i = 0; i < rows; ++i) column[i] = values[i * columns + j];
    const Moments moments = moments_of(column.data(), rows, tiling.firstDimValueBack);
    norm.moments.push_back(moments);
    for (size_t i = 0; i < rows; ++i) {
      values[i * columns + j] = norm.normalized(column[i], moments, norm.rstd(moments.variance), i);
    }
  }
  norm.store_results(values);
}

void group_norm(const NormCall& what, const GroupNormTiling& tiling) {
  if (this_core().is_cube) return;
  Norm norm(what);
  norm.use_floats(tiling.firstTmpStartPos + size_t{tiling.oneTmpSize} * tiling.numberOfTmpBuf);
  const size_t pitch = tiling.hwAlignSize, group = tiling.dhwAlignSize;
  Reals values = norm.load_source(tiling.n * tiling.c, pitch);
  norm.load_weights(tiling.c);
  for (size_t first = 0; first < values.size(); first += group) {
    // The padding goes into the mean, so it must hold zeros.
    const Real mean = sum_of(&values[first], group) * tiling.factor;
    Reals squares(group);
    for (size_t i = 0; i < group; ++i) {
      const Real distance = values[first + i] - mean;
      if (i % pitch < tiling.hw) squares[i] = distance * distance;
    }
    const Moments moments = {mean, sum_of(squares.data(), group) * tiling.factor};
    norm.moments.push_back(moments);
    const Real scale = norm.rstd(moments.variance);
    for (size_t i = first; i < first + group; ++i) {
      values[i] = i % pitch < tiling.hw
                      ? norm.normalized(values[i], moments, scale, i / pitch % tiling.c)
                      : 0;
    }
  }
  norm.store_results(values);
}

void normalize_rows(const NormCall& what, const AscendC::LayerNormPara& shape,
                    const LayerNormSeparateTiling* tiling) {
  if (this_core().is_cube) return;
  Norm norm(what);
  const size_t rows = shape.aLength, length = shape.rLength, pitch = shape.rLengthWithPadding;
  Reals values = norm.load_source(rows, pitch);
  norm.require(length > 0 && length <= pitch, "rLength is %zu, and %zu with padding", length,
               pitch);
  norm.require(!tiling || tiling->rLength == length, "rLength is %zu, but %u in the tiling", length,
               tiling ? tiling->rLength : 0);
  norm.load_weights(length);

  const size_t variances = tiling ? tiling->firstTmpStartPos : 0;
  const size_t widened =
      what.gamma.element_bytes == 2 || what.beta.element_bytes == 2 ? 2 * pitch : 0;
  norm.use_scratch_units(what.scratch, 2 * pitch * sizeof(float), rows,
                         (variances + widened) * sizeof(float));
  if (tiling) norm.use_floats(variances + 2 * size_t{tiling->oneTmpSize});

  Reals means = tiling ? Reals(rows) : norm.load(what.mean, flat(rows));
  Reals scales = tiling ? Reals(rows) : norm.load(what.variance, flat(rows));
  for (size_t row = 0; row < rows; ++row) {
    Real* first = &values[row * pitch];
    const Moments moments =
        tiling ? moments_of(first, length, 1.0f / length) : Moments{means[row], scales[row]};
    means[row] = moments.mean;
    scales[row] = norm.rstd(moments.variance);
    for (size_t i = 0; i < pitch; ++i) {
      first[i] = i < length ? norm.normalized(first[i], moments, scales[row], i) : 0;
    }
  }
  norm.store(what.target, flat(values.size()), values);
  norm.store(what.rstd, flat(rows), scales);
  if (tiling) norm.store(what.mean, flat(rows), means);
}

void layer_norm_gradient(const NormCall& what, const LayerNormGradTiling& tiling,
                         const Local& gradient, const Local& normalized) {
  if (this_core().is_cube) return;
  Norm norm(what);
  const size_t rows = size_t{tiling.bLength} * tiling.sLength, length = tiling.hLength;
  Reals x = norm.load_source(rows, length), dx = norm.load(gradient, flat(x.size()));
  const Reals means = norm.load(what.mean, flat(rows));
  const Reals variances = norm.load(what.variance, flat(rows));
  norm.load_weights(length);
  norm.use_floats(std::max(tiling.x3TensorPos, tiling.tmpTensor2Pos) +
                  std::min<size_t>(tiling.oneCalSize, x.size()));
  if (norm.reuses_source()) {
    for (const Local& each : {what.source, gradient}) norm.reuse(each, x.size() * sizeof(float));
  }

  const float share = 1.0f / tiling.originalHLength;
  Reals products(length);
  for (size_t row = 0; row < rows; ++row) {
    Real *centered = &x[row * length], *d = &dx[row * length];
    const Real scale = norm.rstd(variances[row]);
    for (size_t i = 0; i < length; ++i) {
      centered[i] = centered[i] - means[row];
      d[i] = d[i] * norm.gamma[i];
      products[i] = d[i] * centered[i];
    }
    const Real by_variance = -0.5f * sum_of(products.data(), length) * scale * scale * scale;
    const Real by_mean =
        -1 * sum_of(d, length) * scale - 2 * share * by_variance * sum_of(centered, length);
    for (size_t i = 0; i < length; ++i) {
      d[i] = d[i] * scale + 2 * share * by_variance * centered[i] + share * by_mean;
      centered[i] = centered[i] * scale;
    }
  }
  norm.store(what.target, flat(dx.size()), dx);
  norm.store(normalized, flat(x.size()), x);
}

void sum_parameter_gradients(const NormCall& what, const LayerNormGradBetaTiling& tiling,
                             const Local& gradient) {
  if (this_core().is_cube) return;
  Norm norm(what);
  const Reals x = norm.load_source(tiling.bsLength, tiling.hLength);
  const Reals dy = norm.load(gradient, flat(x.size()));
  if (norm.reuses_source()) {
    norm.reuse(what.source, tiling.oneCalSize * sizeof(float));
  } else {
    norm.use_floats(tiling.resForGammaTmpTensorPos + size_t{tiling.oneCalSize});
  }
  Reals by_gamma(tiling.hLength), by_beta(tiling.hLength);
  for (size_t i = 0; i < x.size(); ++i) {
    const size_t column = i % tiling.hLength;
    by_gamma[column] = by_gamma[column] + x[i] * dy[i];
    by_beta[column] = by_beta[column] + dy[i];
  }
  const Grid live = flat(std::min(tiling.originalHLength, tiling.hLength));
  norm.store(what.gamma, live, by_gamma);
  norm.store(what.beta, live, by_beta);
}

void welford_update(const NormCall& what, const Local& old_mean, const Local& old_variance,
                    const AscendC::WelfordUpdateParam& step, bool copies_rest) {
  if (this_core().is_cube) return;
  Norm norm(what);
  const size_t count = step.abComputeLength;
  const Grid kept = flat(copies_rest ? std::max<size_t>(step.abLength, count) : count);
  const Reals x = norm.load(what.source, flat(count));
  Reals means = norm.load(old_mean, kept), squares = norm.load(old_variance, kept);
  const uint32_t slices = norm.is_half() ? 3 : 2 - norm.reuses_source();
  norm.use_scratch_slices(what.scratch, {slices, sizeof(float), 64}, count);
  if (norm.reuses_source()) norm.reuse(what.source, count * sizeof(float));
  for (size_t i = 0; i < count; ++i) {
    const Real distance = x[i] - means[i];
    means[i] = means[i] + distance * step.nRec;
    squares[i] = squares[i] + distance * (x[i] - means[i]);
  }
  norm.store(what.mean, kept, means);
  norm.store(what.variance, kept, squares);
}

void welford_finalize(const NormCall& what, const Local& means, const Local& variances,
                      const AscendC::WelfordFinalizePara& steps) {
  if (this_core().is_cube) return;
  Norm norm(what);
  const size_t length = steps.abLength;
  norm.require(length > 0, "abLength is 0");
  norm.use_scratch_units(what.scratch, 2 * kRepeatBytes, divide_up(length, 64), 2 * kRepeatBytes);
  const Reals parts = norm.load(means, flat(length));
  Reals squares = norm.load(variances, flat(length)), shares(length);
  const bool is_even =
      !what.source.present() && (steps.tailCount == 0 || steps.tailCountLength == 0);
  Reals counts = what.source.present() ? norm.load(what.source, flat(length)) : Reals();
  for (size_t i = counts.size(); i < length; ++i) {
    counts.emplace_back(is_even                     ? steps.rnLength
                        : i < steps.headCountLength ? steps.headCount
                                                    : steps.tailCount);
  }
  for (size_t i = 0; i < length; ++i) {
    shares[i] = is_even ? parts[i] * steps.abRec : parts[i] * counts[i] * steps.rRec;
  }
  // Each result starts a block of zeros.
  Reals mean(8), variance(8);
  mean[0] = sum_of(shares.data(), length);
  for (size_t i = 0; i < length; ++i) {
    squares[i] = squares[i] + (parts[i] - mean[0]) * (parts[i] - mean[0]) * counts[i];
  }
  variance[0] = sum_of(squares.data(), length) * steps.rRec;
  norm.store(what.mean, flat(8), mean);
  norm.store(what.variance, flat(8), variance);
}

}  // namespace comm_ops::sim
