// A Matmul object's settings, and its single products: whole, or tile by tile.
#include <algorithm>

#include "core/matmul_server.h"
#include "matmul/product.h"
#include "matmul/tiling_rules.h"
#include "sim/cube_products.h"
#include "sim/matmul_engine.h"
#include "sim/vector_call.h"

namespace comm_ops::sim {
namespace {

// The server signals this many results of one request. The last signal stands for all the rest.
constexpr int64_t kMostSignals = 14;

}  // namespace

MatmulEngine::~MatmulEngine() { delete sums_; }

void MatmulEngine::init(const Call& call, const TCubeTiling* tiling) {
  if (tiling == nullptr) fail_core(call, kTilingRule, "the TCubeTiling is null");
  given_ = *tiling;
  if (traits_.config.iterateOrder != IterateOrder::UNDEF)
    given_.iterateOrder = static_cast<int32_t>(traits_.config.iterateOrder);
  tiling_ = given_;
  const bool is_normal = traits_.a.layout == LayoutMode::NORMAL && given_.ALayoutInfoB > 0;
  set_batch_counts(is_normal ? given_.ALayoutInfoB : given_.BatchNum,
                   is_normal ? given_.BLayoutInfoB : given_.BatchNum);
  c_columns_ = 0;
  initialised_ = true;
  held_ = {};
  restart();
}

void MatmulEngine::set_whole_shape(int m, int n, int ka, int kb, int c_columns) {
  tiling_.M = m;
  tiling_.N = n;
  tiling_.Ka = ka;
  tiling_.Kb = kb;
  c_columns_ = c_columns;
}

void MatmulEngine::set_part_shape(int m, int n, int k) {
  if (m != -1) tiling_.singleCoreM = m;
  if (n != -1) tiling_.singleCoreN = n;
  if (k != -1) tiling_.singleCoreK = k;
  restart();
}

void MatmulEngine::set_a(const Call& call, const View& matrix, bool transposed) {
  if (transposed && !traits_.a.transposable) {
    fail_core(call, kUseRule, "a transposed A needs ISTRANS = true in its MatmulType");
  }
  if (transposed && traits_.input_bits == 4) {
    fail_core(call, kUseRule, "an A of int4b_t cannot be transposed");
  }
  a_ = {matrix.data, matrix.space, transposed};
  restart();
}

void MatmulEngine::set_b(const Call& call, const View& matrix, bool transposed) {
  if (transposed && !traits_.b.transposable) {
    fail_core(call, kUseRule, "a transposed B needs ISTRANS = true in its MatmulType");
  }
  b_ = {matrix.data, matrix.space, transposed};
  restart();
}

void MatmulEngine::set_bias(const Call& call, const View& bias) {
  if (bias.data != nullptr && traits_.bias == ElementType::kBfloat16 && !traits_.on_a5) {
    fail_core(call, kUseRule, "this SoC takes no bfloat16_t bias; pass it as float");
  }
  bias_ = {bias.data, bias.space};
  restart();
}

void MatmulEngine::set_quant_scalar(uint64_t word) {
  has_quant_scalar_ = true;
  quant_scalar_ = word;
  quant_vector_ = {};
}

void MatmulEngine::set_quant_vector(const View& words) {
  has_quant_scalar_ = false;
  quant_vector_ = {words.data, words.space};
}

void MatmulEngine::set_hf32(const Call& call, bool enabled, int rounding) {
  if (rounding != 0 && rounding != 1) {
    fail_core(call, kUseRule, "SetHF32's transMode must be 0 or 1, not %d", rounding);
  }
  if (is_idle()) return;
  // It is a mode of the core. A vector core's register stands for that of its server.
  const uint64_t others = control_register() & ~(kHf32Bit | kHf32TiesAwayBit);
  set_control_register(call, others | (enabled ? kHf32Bit : 0) | (rounding ? kHf32TiesAwayBit : 0));
}

void MatmulEngine::restart() {
  iterations_ = computed_ = 0;
  computes_on_fetch_ = false;
}

// Cube instructions do nothing on a vector core.
bool MatmulEngine::is_idle() const { return !traits_.is_client && !this_core().is_cube; }

// ascend950 can scale any output but int32. Earlier chips ignore a scale unless the types need one.
bool MatmulEngine::is_quantised() const {
  if (traits_.output == ElementType::kInt32) return false;
  if (traits_.input == ElementType::kInt8 || bytes_of(traits_.output) == 1) return true;
  return traits_.on_a5 && (has_quant_scalar_ || quant_vector_.data != nullptr);
}

// With partial outputs, each step of K gives a tile of its own.
int64_t MatmulEngine::tile_count(const TCubeTiling& t) const {
  return ceil_div(t.singleCoreM, t.baseM) * ceil_div(t.singleCoreN, t.baseN) *
         (traits_.config.isPartialOutput ? ceil_div(t.singleCoreK, t.baseK) : 1);
}

MatmulBlock MatmulEngine::tile_at(const TCubeTiling& t, int64_t index) const {
  if (traits_.config.isPartialOutput) index /= ceil_div(t.singleCoreK, t.baseK);
  const int64_t down = ceil_div(t.singleCoreM, t.baseM), across = ceil_div(t.singleCoreN, t.baseN);
  const bool rows_first = t.iterateOrder == 0;
  const int64_t row = (rows_first ? index % down : index / across) * t.baseM;
  const int64_t column = (rows_first ? index / down : index % across) * t.baseN;
  return {row, column, std::min<int64_t>(t.baseM, t.singleCoreM - row),
          std::min<int64_t>(t.baseN, t.singleCoreN - column)};
}

// `rows` and `columns` are those of the whole matrix, as the product sees it.
Factor MatmulEngine::factor(const Operand& operand, bool is_a, int64_t rows,
                            int64_t columns) const {
  if (operand.transposed) std::swap(rows, columns);
  Matrix matrix = Matrix::nd(operand.data, traits_.input, columns);
  const bool in_l1 = operand.space == Space::kL1;
  if (in_l1 || (is_a ? traits_.a : traits_.b).is_nz) {
    const int64_t strip = kStripBits / traits_.input_bits;
    // Integers are turned round in squares on their way out of L1.
    const bool has_k_rows = is_a == operand.transposed;
    const int64_t step = in_l1 && has_k_rows ? std::max(strip, kFractalRows) : kFractalRows;
    matrix = Matrix::nz(operand.data, traits_.input, round_up(rows, step), strip);
  }
  if (traits_.input_bits == 4) matrix = matrix.of_int4();
  Factor factor{matrix, operand.transposed, 0, 0};
  if (const uint64_t mode = control_register();
      mode & kHf32Bit && traits_.input == ElementType::kFloat)
    factor.hf32 = {traits_.on_a5 ? 10 : 11, (mode & kHf32TiesAwayBit) != 0};
  return factor;
}

MatmulProduct MatmulEngine::whole_product() const {
  const TCubeTiling& t = tiling_;
  const auto is_part = [&](const Operand& operand) {
    return operand.space == Space::kL1 && !traits_.l1_has_whole_shape;
  };
  return {
      is_part(a_) ? factor(a_, true, t.singleCoreM, t.singleCoreK) : factor(a_, true, t.M, t.Ka),
      is_part(b_) ? factor(b_, false, t.singleCoreK, t.singleCoreN) : factor(b_, false, t.Kb, t.N),
      t.singleCoreM,
      t.singleCoreN,
      t.singleCoreK,
      bias_.data,
      traits_.bias};
}

MatmulProduct MatmulEngine::tile_product(int64_t index) const {
  const MatmulProduct product = whole_product().part(tile_at(tiling_, index));
  if (!traits_.config.isPartialOutput) return product;
  return product.slice(index % ceil_div(product.depth, tiling_.baseK) * tiling_.baseK,
                       tiling_.baseK);
}

Matrix MatmulEngine::matrix_c(const MatmulOutput& output, const MatmulBlock& tile) const {
  const ElementType type = traits_.output;
  const int64_t block = kStripBits / 8 / bytes_of(type);
  if (traits_.c_format < MatmulOutputFormat::kNz) {
    if (output.sequential) return Matrix::nd(output.data, type, tile.columns);
    const int64_t step = traits_.c_format == MatmulOutputFormat::kNdAligned ? block : 1;
    const TCubeTiling& t = tiling_;
    const int64_t heads = round_up(t.CLayoutInfoS2, step) * t.CLayoutInfoN * t.CLayoutInfoG;
    if (traits_.c_layout == LayoutMode::BSNGD) return Matrix::nd(output.data, type, heads);
    if (traits_.c_layout == LayoutMode::SBNGD)
      return Matrix::nd(output.data, type, heads * t.CLayoutInfoB);
    return Matrix::nd(output.data, type, round_up(c_columns_ != 0 ? c_columns_ : t.N, step));
  }
  // Unlike those of A and B, the strips of C have M rows with no padding, and 16 columns of float.
  const bool split = traits_.c_format == MatmulOutputFormat::kNzSplitChannels;
  const int64_t rows = output.sequential ? tile.rows : tiling_.M;
  return Matrix::nz(output.data, type,
                    split || output.sequential ? round_up(rows, kFractalRows) : rows,
                    split ? block : std::max(block, kFractalRows));
}

MatmulDestination MatmulEngine::destination(const MatmulOutput& output,
                                            const MatmulBlock& tile) const {
  const auto* words = reinterpret_cast<const uint64_t*>(quant_vector_.data);
  return {matrix_c(output, tile),
          output.sequential ? 0 : tile.row,
          output.sequential ? 0 : tile.column,
          static_cast<MatmulAtomic>(output.atomic),
          traits_.config.enableRelu,
          is_quantised(),
          quant_scalar_,
          words != nullptr && is_quantised() ? words + tile.column : nullptr};
}

// Each dense tile has the room of a whole one.
MatmulOutput MatmulEngine::dense_tile(const MatmulOutput& first, int64_t index) const {
  const int64_t offset = index * tile_room() * bytes_of(traits_.output);
  return {static_cast<char*>(first.data) + offset, first.atomic, true};
}

void MatmulEngine::reply(const Call& call, MatmulReply reply) {
  if (!traits_.is_client || reply == MatmulReply::kNone) return;
  post_matmul_signal(call, this);
  if (reply == MatmulReply::kAwaited) wait(call);
}

void MatmulEngine::wait(const Call& call) {
  if (traits_.is_client) await_matmul_signal(call, this);
}

// Sums that the kernel keeps in L0C itself are added to there.
void MatmulEngine::compute_next(const Call& call, bool partial_sum, const View* l0c) {
  const MatmulBlock tile = tile_at(tiling_, computed_);
  MatmulProduct product = tile_product(computed_++);
  const bool follows_its_like = l0c || (tile.rows == held_.rows && tile.columns == held_.columns);
  if (partial_sum && (tile_count(tiling_) != 1 || !follows_its_like)) {
    fail_core(call, kUseRule,
              "enPartialSum needs a product of one baseM x baseN tile, after another of its size");
  }
  held_ = tile;
  if (is_idle()) return;
  if (sums_ == nullptr) sums_ = new MatmulSums;
  const bool in_bounds = announce_inputs(call, product);
  if (!in_bounds || partial_sum) product.bias = nullptr;
  if (!partial_sum || l0c) sums_->start(product);
  if (partial_sum && l0c) {
    order_pipes(Pipe::kM, Pipe::kM);
    if (announce_access(call, Pipe::kM, AccessKind::kRead, {l0c->data, sums_->bytes_in_l0c()}))
      sums_->copy_from_l0c(l0c->data);
  }
  if (in_bounds) has_callbacks() ? add_through_callbacks(call, product) : sums_->add(product);
  if (traits_.is_client) order_pipes(Pipe::kM, Pipe::kS);
}

void MatmulEngine::store_held(const Call& call, const MatmulOutput& output) {
  if (held_.rows == 0) fail_core(call, kUseRule, "there is no tile to fetch: call Iterate first");
  if (is_idle()) return;
  if (traits_.copy_out != nullptr) return store_through_callback(call, output);
  const MatmulDestination to = destination(output, held_);
  begin_request();
  if (announce_output(call, to, held_.rows, held_.columns)) issue_store(*sums_, to);
}

bool MatmulEngine::iterate(const Call& call, bool partial_sum, bool sync) {
  check_ready(call);
  if (iterations_ == tile_count(tiling_)) return false;
  const bool is_first = iterations_++ == 0;
  if (sync || !traits_.is_client) {
    parked_ = {};
    compute_next(call, partial_sum);
  } else if (is_first) {
    parked_ = {};
    // With no workspace, which only ascend950 allows, each tile stays in L0C until it is fetched.
    computes_on_fetch_ = workspace_ == nullptr;
    if (!computes_on_fetch_) park_tiles(call);
  }
  return true;
}

bool MatmulEngine::iterate_into(const Call& call, bool partial_sum, const View& l0c) {
  check_ready(call);
  if (l0c.space != Space::kL0c) fail_core(call, kUseRule, "Iterate's tensor must lie in CO1");
  if (iterations_ == tile_count(tiling_)) return false;
  ++iterations_;
  compute_next(call, partial_sum, &l0c);
  if (!is_idle()) store_in_l0c(call, l0c);
  return true;
}

void MatmulEngine::park_tiles(const Call& call) {
  parked_ = {Parked::kTiles, tiling_, static_cast<uint8_t*>(workspace_), tile_count(tiling_)};
  for (int64_t index = 0; index < parked_.count; ++index) {
    issue(call, tile_product(index),
          destination(dense_tile({workspace_, 0, true}, index), tile_at(tiling_, index)));
    signal_parked(call, index);
  }
}

void MatmulEngine::signal_parked(const Call& call, int64_t index) {
  if (index + 1 < kMostSignals || index + 1 == parked_.count) reply(call, MatmulReply::kSignalled);
}

// Gives the number of the next result.
int64_t MatmulEngine::await_parked(const Call& call, Parked::Kind kind) {
  if (parked_.kind != kind) {
    fail_core(call, kUseRule,
              kind == Parked::kTiles
                  ? "this form of %s needs SetWorkspace, then Iterate<false>"
                  : "%s needs SetWorkspace, then IterateNBatch<false> with no waitIterateBatch",
              call.api);
  }
  if (parked_.fetched == parked_.count) {
    fail_core(call, kUseRule, "all %ld %s have been fetched already", parked_.count,
              kind == Parked::kTiles ? "tiles" : "batches");
  }
  if (parked_.fetched < kMostSignals) wait(call);
  return parked_.fetched++;
}

void* MatmulEngine::tile_in_workspace(const Call& call) {
  const int64_t index = await_parked(call, Parked::kTiles);
  return dense_tile({parked_.data, 0, true}, index).data;
}

void MatmulEngine::start_fetching_tile(const Call& call, const View& to) {
  void* const from = tile_in_workspace(call);
  const MatmulBlock tile = tile_at(parked_.tiling, parked_.fetched - 1);
  copy_to_ub(call, matrix_c({from, 0, true}, tile), matrix_c({to.data, 0, true}, tile), tile.rows,
             tile.columns);
}

void MatmulEngine::fetch_tile(const Call& call, const View& to, uint8_t atomic, bool sequential,
                              bool sync) {
  const bool is_parked = parked_.kind == Parked::kTiles;
  if (is_parked && !to.is_global()) {
    start_fetching_tile(call, to);
    return order_pipes(Pipe::kMte2, Pipe::kS);
  }
  if (is_parked) computed_ = await_parked(call, Parked::kTiles);
  if (computes_on_fetch_ && computed_ == tile_count(tiling_)) {
    fail_core(call, kUseRule, "all %ld tiles have been fetched already", computed_);
  }
  const bool computes = is_parked || computes_on_fetch_;
  if (computes) compute_next(call, false);
  store_held(call, {to.data, atomic, sequential});
  // Only a store to GM after a synchronous Iterate is not waited for.
  reply(call, matmul_reply(sync || computes || !to.is_global(), false));
}

void MatmulEngine::repeat_tile(const Call& call, const MatmulOutput& output) {
  store_held(call, output);
  reply(call, MatmulReply::kAwaited);
}

void MatmulEngine::iterate_all(const Call& call, MatmulOutput output, MatmulReply wanted) {
  // In CANN, only the server of a vector core's Matmul heeds enSequentialWrite here.
  output.sequential &= traits_.is_client;
  check_ready(call);
  restart();
  parked_ = {};
  if (is_idle()) return;
  const int64_t tiles = tile_count(tiling_);
  if (has_callbacks()) {
    while (iterate(call, false, true)) store_held(call, output);
    restart();
  } else if (output.sequential) {
    for (int64_t index = 0; index < tiles; ++index) {
      issue(call, tile_product(index),
            destination(dense_tile(output, index), tile_at(tiling_, index)));
    }
  } else if (tiles > 0) {
    issue(call, whole_product(), destination(output, {}));
  }
  reply(call, wanted);
}

}  // namespace comm_ops::sim
