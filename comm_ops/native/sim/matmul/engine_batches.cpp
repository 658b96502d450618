// IterateBatch and IterateNBatch: which matrices make each product of a batch, and where they lie.
#include "matmul/product.h"
#include "matmul/tiling_rules.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {
namespace {

// In BSNGD and SBNGD, the matrices of a batch stand side by side.
bool interleaves(LayoutMode layout) {
  return layout == LayoutMode::BSNGD || layout == LayoutMode::SBNGD;
}

}  // namespace

// A tensor's layout, as the tiling gives it.
struct MatmulEngine::BatchAxes {
  LayoutMode layout;
  int64_t b, s, n, g, d;

  // In elements: where the matrix with this number starts.
  int64_t offset_of(int64_t number) const {
    if (layout == LayoutMode::SBNGD) return number * d;
    if (layout != LayoutMode::BSNGD) return number * s * d;
    return number / (n * g) * s * n * g * d + number % (n * g) * d;
  }

  // Which of its `own` matrices a product takes. An axis of 1 is broadcast.
  int64_t matrix_for(int64_t product, int64_t own, int64_t count, const BatchAxes& other) const {
    if (layout == LayoutMode::NORMAL) return product / (count / own);
    if (g == 1 && other.g != 1) return product / other.g;
    if (n == 1 && other.n != 1) return product % other.g + product / (other.g * other.n);
    if (b == 1 && other.b != 1) return product % (other.g * other.n);
    return product;
  }
};

MatmulEngine::BatchAxes MatmulEngine::axes_of(const Operand* operand) const {
  const TCubeTiling& t = tiling_;
  if (operand == &a_) {
    return {traits_.a.layout, t.ALayoutInfoB, t.ALayoutInfoS,
            t.ALayoutInfoN,   t.ALayoutInfoG, t.ALayoutInfoD};
  }
  if (operand == &b_) {
    return {traits_.b.layout, t.BLayoutInfoB, t.BLayoutInfoS,
            t.BLayoutInfoN,   t.BLayoutInfoG, t.BLayoutInfoD};
  }
  const bool is_aligned = traits_.c_format == MatmulOutputFormat::kNdAligned;
  const int64_t step = is_aligned ? kStripBits / 8 / bytes_of(traits_.output) : 1;
  return {traits_.c_layout, t.CLayoutInfoB, t.CLayoutInfoS1,
          t.CLayoutInfoN,   t.CLayoutInfoG, round_up(t.CLayoutInfoS2, step)};
}

// In elements, with the padding that it has in L1.
int64_t MatmulEngine::padded_size(const Operand& operand) const {
  const bool is_a = &operand == &a_, has_k_rows = is_a == operand.transposed;
  const int64_t strip = kStripBits / traits_.input_bits, k = tiling_.singleCoreK;
  const int64_t other = is_a ? tiling_.singleCoreM : tiling_.singleCoreN;
  return has_k_rows ? round_up(k, std::max(strip, kFractalRows)) * round_up(other, strip)
                    : round_up(other, kFractalRows) * round_up(k, strip);
}

// The matrix `index` of the batch that starts `first` elements into the operand.
Factor MatmulEngine::batch_factor(const Operand& operand, int64_t first, int64_t index,
                                  int64_t stride) const {
  const TCubeTiling& t = tiling_;
  const bool is_a = &operand == &a_;
  const BatchAxes axes = axes_of(&operand);
  int64_t rows = is_a ? t.singleCoreM : t.singleCoreK;
  int64_t columns = is_a ? t.singleCoreK : t.singleCoreN;
  int64_t& width = operand.transposed ? rows : columns;
  const bool is_global = operand.space == Space::kGm;
  if (goes_one_by_one()) {
    stride = rows * columns;
    rows = is_a ? t.M : t.Kb;
    columns = is_a ? t.Ka : t.N;
  } else if ((is_a ? traits_.a : traits_.b).is_nz || operand.space == Space::kL1) {
    stride = padded_size(operand);
  } else if (interleaves(axes.layout)) {
    if (stride == 0) stride = round_up(width, is_global ? 1 : kStripBits / traits_.input_bits);
    width = axes.d * axes.n * axes.g * (axes.layout == LayoutMode::SBNGD ? axes.b : 1);
  } else if (stride == 0) {
    stride = is_global ? rows * columns : padded_size(operand);
  }
  Operand one = operand;
  one.data += (first + index * stride) * bytes_of(traits_.input);
  return factor(one, is_a, rows, columns);
}

bool MatmulEngine::goes_one_by_one() const {
  return traits_.a.layout == LayoutMode::NORMAL &&
         traits_.config.batchMode == BatchMode::SINGLE_LARGE_THAN_L1;
}

// A C with no G axis gets the sum of the products along it.
int64_t MatmulEngine::summed_per_result() const {
  const TCubeTiling& t = tiling_;
  if (traits_.a.layout == LayoutMode::NORMAL || t.CLayoutInfoG != 1) return 1;
  return std::max({t.ALayoutInfoG, t.BLayoutInfoG, 1});
}

// In elements, from one C of a batch to the next.
int64_t MatmulEngine::result_stride() const {
  if (goes_one_by_one()) return int64_t{tiling_.singleCoreM} * tiling_.singleCoreN;
  const int64_t block = kStripBits / 8 / bytes_of(traits_.output);
  if (interleaves(traits_.c_layout)) {
    return round_up(given_.singleCoreN,
                    traits_.c_format == MatmulOutputFormat::kNdAligned ? block : 1);
  }
  const bool has_wide_strips =
      traits_.c_format >= MatmulOutputFormat::kNz && bytes_of(traits_.output) == 4;
  const int64_t step = has_wide_strips ? kFractalRows : traits_.c_is_global ? 1 : block;
  return given_.singleCoreM * round_up(given_.singleCoreN, step);
}

void MatmulEngine::check_batch(const Call& call, const MatmulOutput& output,
                               const MatmulBatch& batch) const {
  check_set_up(call);
  if (batch.partial_sum) {
    fail_core(call, "unsupported", "the simulator does not support enPartialSum in a batch");
  }
  const auto [fewer, more] = std::minmax(batch.count_a, batch.count_b);
  if (fewer < 1 || more % fewer != 0) {
    fail_core(call, kUseRule,
              "batchA and batchB are %ld and %ld; they must be positive, and one a multiple of the "
              "other",
              batch.count_a, batch.count_b);
  }
  if (output.sequential && interleaves(traits_.c_layout)) {
    fail_core(call, kUseRule, "a C in BSNGD or SBNGD cannot be written with enSequentialWrite");
  }
  for (const Operand* operand : {&a_, &b_, static_cast<const Operand*>(nullptr)}) {
    const BatchAxes axes = axes_of(operand);
    if (axes.layout == LayoutMode::NORMAL || axes.layout == LayoutMode::NONE) continue;
    if (std::min({axes.b, axes.s, axes.n, axes.g, axes.d}) >= 1) continue;
    const char name = operand == &a_ ? 'A' : operand == &b_ ? 'B' : 'C';
    fail_core(call, kTilingRule, "the tiling lacks the axes of %c: call Set%cLayout on the host",
              name, name);
  }
  if (traits_.a.layout != LayoutMode::NORMAL) {
    const BatchAxes a = axes_of(&a_), b = axes_of(&b_), c = axes_of(nullptr);
    const int64_t groups = std::max(a.g, b.g), heads = std::max(a.n, b.n);
    const bool sums_n = c.n == 1 && heads > 1 && more > groups;
    if (sums_n || (c.b == 1 && std::max(a.b, b.b) > 1 && more > groups * heads)) {
      fail_core(
          call, "unsupported",
          "C's %c axis is 1 and an input's is not, but the simulator sums a batch only along G",
          sums_n ? 'N' : 'B');
    }
  }
  const bool is_loaded_whole = traits_.a.layout != LayoutMode::NORMAL ||
                               traits_.config.batchMode == BatchMode::BATCH_LESS_THAN_L1;
  const int64_t bytes =
      (batch.count_a * padded_size(a_) + batch.count_b * padded_size(b_)) * bytes_of(traits_.input);
  if (const int64_t l1 = cube_memory(traits_.on_a5).l1; is_loaded_whole && bytes > l1) {
    fail_core(call, kTilingRule,
              "the batch's A and B take %ld bytes, but L1 has %ld. Use smaller batches, or "
              "LayoutMode::NORMAL with BatchMode::BATCH_LARGE_THAN_L1",
              bytes, l1);
  }
}

// `loop` counts the batches of IterateNBatch.
void MatmulEngine::issue_batch(const Call& call, const MatmulOutput& output,
                               const MatmulBatch& batch, int64_t loop) {
  const BatchAxes a = axes_of(&a_), b = axes_of(&b_), c = axes_of(nullptr);
  const int64_t count = std::max(batch.count_a, batch.count_b), summed = summed_per_result();
  const int64_t first_result = loop * (count / summed);
  for (int64_t index = 0; index < count; ++index) {
    const int64_t result = index / summed;
    MatmulProduct product = whole_product();
    product.a = batch_factor(a_, a.offset_of(loop * batch.count_a),
                             a.matrix_for(index, batch.count_a, count, b), batch.stride_a);
    product.b = batch_factor(b_, b.offset_of(loop * batch.count_b),
                             b.matrix_for(index, batch.count_b, count, a), batch.stride_b);
    const int64_t bias_offset = first_result * tiling_.CLayoutInfoS2 +
                                (traits_.config.isBiasBatch ? result * product.columns : 0);
    product.bias = bias_.data != nullptr && index % summed == 0
                       ? bias_.data + bias_offset * bytes_of(traits_.bias)
                       : nullptr;
    const int64_t offset = c.offset_of(first_result) + result * result_stride();
    const MatmulOutput place{static_cast<char*>(output.data) + offset * bytes_of(traits_.output),
                             summed > 1 ? uint8_t{1} : output.atomic, output.sequential};
    const int64_t tiles = tile_count(tiling_);
    if (!output.sequential && tiles > 0) issue(call, product, destination(place, {}));
    // As in CANN, sequential tiles all go to the same place.
    for (int64_t number = 0; output.sequential && number < tiles; ++number) {
      const MatmulBlock tile = tile_at(tiling_, number);
      issue(call, product.part(tile), destination(place, tile));
    }
  }
}

void MatmulEngine::iterate_batch(const Call& call, const MatmulOutput& output,
                                 const MatmulBatch& batch, MatmulReply wanted) {
  if (is_idle()) return;
  check_batch(call, output, batch);
  parked_ = {};
  issue_batch(call, output, batch, 0);
  reply(call, wanted);
}

void MatmulEngine::iterate_batches(const Call& call, int64_t loops, MatmulOutput output,
                                   const MatmulBatch& batch, MatmulReply wanted) {
  output.data = workspace_;
  if (workspace_ == nullptr) fail_core(call, kUseRule, "%s needs SetWorkspace first", call.api);
  check_batch(call, output, batch);
  const bool parks = wanted == MatmulReply::kNone;
  parked_ = {parks ? Parked::kBatches : Parked::kNothing, tiling_,
             static_cast<uint8_t*>(workspace_), loops};
  for (int64_t loop = 0; loop < loops; ++loop) {
    issue_batch(call, output, batch, loop);
    if (parks) signal_parked(call, loop);
  }
  reply(call, wanted);
}

void* MatmulEngine::batch_in_workspace(const Call& call, int64_t count) {
  const int64_t loop = await_parked(call, Parked::kBatches);
  return parked_.data + loop * batch_room(count) * bytes_of(traits_.output);
}

// In UB, the matrices of the batch keep their layout but have no others between them.
void MatmulEngine::fetch_batch(const Call& call, const View& to, int64_t count) {
  const int64_t loop = await_parked(call, Parked::kBatches);
  const BatchAxes axes = axes_of(nullptr);
  const ElementType type = traits_.output;
  const int64_t results = count / summed_per_result(), size = bytes_of(type);
  const int64_t rows = given_.singleCoreM, columns = given_.singleCoreN;
  uint8_t* const first = parked_.data + axes.offset_of(loop * results) * size;
  for (int64_t result = 0; result < results; ++result) {
    const int64_t offset = result * result_stride() * size;
    const Matrix from = matrix_c({first + offset, 0, false}, {});
    const Matrix into = interleaves(axes.layout)
                            ? Matrix::nd(to.data + offset, type, results * result_stride())
                            : matrix_c({to.data + offset, 0, false}, {});
    copy_to_ub(call, from, into, rows, columns);
  }
  order_pipes(Pipe::kMte2, Pipe::kS);
}

}  // namespace comm_ops::sim
