#include "sim/high_level/quantization.h"

#include "high_level/routine.h"

namespace comm_ops::sim {
namespace {

Reals load_coefficients(Routine& routine, const Coefficient& coefficient, size_t count) {
  if (!coefficient.tensor.present()) return Reals(count, coefficient.scalar);
  if (coefficient.tensor.type != ElementType::kUint64) {
    return routine.load(coefficient.tensor, flat(count));
  }
  // The low half of each is a float.
  Reals scales;
  for (const Word& word : routine.load_words(coefficient.tensor, flat(count))) {
    std::memcpy(&scales.emplace_back(0, word.garbage).value, &word.value, sizeof(float));
  }
  return scales;
}

Reals load_small_integers(Routine& routine, const View& source, size_t count) {
  if (source.type == ElementType::kInt8) return routine.load(source, flat(count));
  Reals values;
  for (const Word& pair : routine.load_words(source, flat(divide_up(count, 2)))) {
    for (int shift : {0, 4})
      values.emplace_back(((pair.value >> shift & 15) ^ 8) - 8, pair.garbage);
  }
  values.resize(count);
  return values;
}

uint32_t size_along(const Coefficient& scale, uint32_t given, int axis) {
  return given != 0 ? given : scale.shape.shapeDim == 2 ? scale.shape.shape[axis] : 0;
}

// CANN has a fast way for most cases. Only the slow way knows of groups of scales along k.
bool use_scratch_for_fast_way(Routine& routine, const QuantCall& what, uint32_t k,
                              bool is_transposed) {
  if (!what.scale.tensor.present()) return false;
  const bool is_half = what.target.type == ElementType::kHalf;
  const bool has_offsets = what.offset.tensor.present();
  const size_t channels = what.count / k;
  if (is_transposed && !is_half) {
    if (k > 2040 || k % 64 != 0) return false;
    routine.use_scratch(what.scratch, size_t{what.scale.size} * 80 * sizeof(float));
    return true;
  }
  if (is_transposed ? k >= 4096 : !has_offsets) return false;
  const size_t bytes = is_transposed ? channels * kBlockBytes * (1 + has_offsets)
                       : is_half     ? 0
                                     : 2 * what.scale.size * sizeof(float) + k * kRepeatBytes;
  if (bytes > 0 && routine.size_of_scratch(what.scratch) < bytes) return false;
  routine.use_scratch(what.scratch, bytes);
  return true;
}

}  // namespace

// Every step is in half, for a float source too.
void quantize(const QuantCall& what, uint32_t channels, const AscendC::AscendQuantConfig& config) {
  if (this_core().is_cube) return;
  Routine routine(what.call);
  const bool has_channels = what.scale.tensor.present();
  const bool is_constant =
      config.calcCount != 0 && (has_channels ? config.scaleCount : config.workLocalSize) != 0;
  const size_t count = is_constant ? config.calcCount : what.count;
  if (is_constant && has_channels) channels = config.scaleCount;
  routine.require(!has_channels || (channels > 0 && count % channels == 0 &&
                                    (channels % kBlockBytes == 0 || count == channels)),
                  "%zu elements must be whole rows of %u scales, which must be a multiple of 32",
                  count, channels);
  routine.use_scratch_slices(what.scratch, {1, sizeof(Half)}, has_channels ? channels : count);

  const auto in_half = [](Real value) { return rounded(value, ElementType::kHalf); };
  const auto load = [&](const Coefficient& coefficient) {
    Reals values = load_coefficients(routine, coefficient, has_channels ? channels : 1);
    std::transform(values.begin(), values.end(), values.begin(), in_half);
    // CANN narrows them where they lie.
    const Local& tensor = coefficient.tensor;
    if (tensor.type == ElementType::kFloat) routine.reuse(tensor, channels * sizeof(Half));
    return values;
  };
  const Reals scales = load(what.scale), offsets = load(what.offset);
  Reals values = routine.load(what.source, flat(count));
  for (size_t i = 0; i < count; ++i) {
    const size_t channel = i % scales.size();
    Real& value = values[i] =
        in_half(in_half(in_half(values[i]) * scales[channel]) + offsets[channel]);
    value.value = std::isnan(value.value) ? 0 : std::clamp(value.value, -128.0f, 127.0f);
  }
  routine.store(what.target, flat(count), values);
}

void dequantize(const QuantCall& what, AscendC::DequantParams shape, AscendC::DeQuantMode mode) {
  if (this_core().is_cube) return;
  Routine routine(what.call);
  routine.require(shape.calCount > 0 && shape.calCount <= shape.n && shape.n % 8 == 0,
                  "rows have %u elements and %u scales; a row must fill whole 32-byte blocks, and "
                  "have no fewer elements than scales",
                  shape.n, shape.calCount);
  if (mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 &&
      shape.calCount % per_block(what.target) == 0 && shape.n % shape.calCount == 0) {
    shape.n = shape.calCount;
  }
  routine.use_scratch_units(what.scratch, shape.n * sizeof(float), divide_up(what.count, shape.n),
                            round_up(shape.calCount * sizeof(float), kBlockBytes));
  const Reals scales = load_coefficients(routine, what.scale, shape.calCount);
  Reals values = routine.load(what.source, flat(what.count));
  for (size_t i = 0; i < values.size(); ++i) {
    if (i % shape.n < shape.calCount) values[i] = values[i] * scales[i % shape.n];
  }

  const Grid whole = {what.count / shape.n, shape.n,
                      uint32_t(round_up(shape.n, per_block(what.target)))};
  routine.store(what.target, whole, values);
  const size_t rest = what.count % shape.n;
  routine.store(what.target.after(size_t{whole.rows} * whole.pitch), flat(rest),
                {values.end() - rest, values.end()});
}

void antiquantize(const QuantCall& what, uint32_t k, bool is_transposed,
                  const AscendC::AntiQuantShapeInfo& shape) {
  if (this_core().is_cube) return;
  Routine routine(what.call);
  const bool has_channels = what.scale.tensor.present();
  routine.require(!has_channels || (k > 0 && what.count % k == 0),
                  "the source's %u elements are no multiple of k, which is %u", what.count, k);
  const size_t channels = has_channels ? what.count / k : 1;
  size_t groups = 1;
  if (!use_scratch_for_fast_way(routine, what, k, is_transposed)) {
    if (has_channels) {
      groups = is_transposed ? size_along(what.scale, shape.scaleWidth, 1)
                             : size_along(what.scale, shape.scaleHeight, 0);
      routine.require(groups > 0 && k % groups == 0,
                      "give it an AntiQuantShapeInfo, or its scale a ShapeInfo, whose %zu groups "
                      "divide k, which is %u",
                      groups, k);
    }
    const bool has_scalars = is_transposed || !has_channels;
    const size_t at_once = !has_channels ? what.count : is_transposed ? k / groups : channels;
    if (what.target.type == ElementType::kBfloat16) {
      routine.use_scratch_slices(what.scratch, {2, sizeof(float), 32, 0, true, has_scalars},
                                 at_once);
    }
  }

  const Reals scales = load_coefficients(routine, what.scale, channels * groups);
  const Reals offsets = load_coefficients(routine, what.offset, channels * groups);
  Reals values = load_small_integers(routine, what.source, what.count);
  const ElementType type =
      what.target.type == ElementType::kHalf ? ElementType::kHalf : ElementType::kFloat;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t place = !has_channels   ? 0
                         : is_transposed ? i / (k / groups)
                                         : i / channels / (k / groups) * channels + i % channels;
    values[i] = rounded(values[i] + offsets[place], type) * scales[place];
  }
  routine.store(what.target, flat(what.count), values);
}

}  // namespace comm_ops::sim
