#include <algorithm>
#include <string>
#include <vector>

#include "matmul/gemm.h"
#include "matmul/tiling_rules.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {
namespace {

constexpr char kTilingRule[] = "matmul-tiling";
constexpr char kUseRule[] = "matmul-use";
constexpr int kLongestPlainRow = 65535;
// IterateAll works in blocks of this size whatever the tiling says; the results are the same.
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 256;

int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

Rows window(const void* data, ElementType type, int64_t pitch, int64_t row, int64_t column,
            int64_t rows, int64_t columns) {
  const size_t size = bytes_of(type);
  return {static_cast<const char*>(data) + (row * pitch + column) * size, columns * size,
          static_cast<size_t>(rows), pitch * size};
}

float combine(MatmulAtomic how, float old, float value) {
  if (how == MatmulAtomic::kAdd) return old + value;
  return how == MatmulAtomic::kMax ? std::max(old, value) : std::min(old, value);
}

// A client's request reaches the cube core after its earlier work, and it waits for the answer.
void order_around_request() {
  for (Pipe pipe : {Pipe::kV, Pipe::kMte2, Pipe::kMte3}) order_pipes(pipe, Pipe::kS);
}

}  // namespace

MatmulEngine::~MatmulEngine() { delete[] sums_; }

void MatmulEngine::init(const Call& call, const TCubeTiling* tiling) {
  if (tiling == nullptr) fail_core(call, kTilingRule, "the TCubeTiling is null");
  tiling_ = *tiling;
  c_columns_ = 0;
  initialised_ = true;
  held_ = {};
  delete[] sums_;
  sums_ = nullptr;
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

void MatmulEngine::set_a(const Call& call, const void* data, bool transposed) {
  if (transposed && !traits_.a_transposable) {
    fail_core(call, kUseRule, "a transposed A needs ISTRANS = true in its MatmulType");
  }
  a_ = {data, transposed};
  restart();
}

void MatmulEngine::set_b(const Call& call, const void* data, bool transposed) {
  if (transposed && !traits_.b_transposable) {
    fail_core(call, kUseRule, "a transposed B needs ISTRANS = true in its MatmulType");
  }
  b_ = {data, transposed};
  restart();
}

void MatmulEngine::set_bias(const Call& call, const void* data) {
  if (data != nullptr && traits_.bias == ElementType::kBfloat16 && !traits_.on_a5) {
    fail_core(call, kUseRule, "this SoC takes no bfloat16_t bias; pass it as float");
  }
  bias_ = data;
  restart();
}

void MatmulEngine::restart() {
  iterations_ = computed_ = 0;
  deferred_ = false;
}

// Cube instructions do nothing on a vector core.
bool MatmulEngine::is_idle() const { return !traits_.is_client && !this_core().is_cube; }

void MatmulEngine::check_ready(const Call& call) const {
  if (!initialised_) {
    fail_core(call, kUseRule, "the Matmul has no tiling: call Init or REGIST_MATMUL_OBJ first");
  }
  if (a_.data == nullptr || b_.data == nullptr) {
    fail_core(call, kUseRule, "call SetTensorA and SetTensorB first");
  }
  if (bias_ != nullptr && tiling_.isBias == 0) {
    fail_core(call, kTilingRule, "SetBias was called, but the tiling was made without EnableBias");
  }
  const std::string broken = broken_tiling_rule(tiling_, bytes_of(traits_.input), a_.transposed,
                                                b_.transposed, cube_memory(traits_.on_a5));
  if (!broken.empty()) fail_core(call, kTilingRule, "%s", broken.c_str());

  const auto require_row = [&](const char* matrix, const char* part, int used, int length) {
    if (used > length) {
      fail_core(call, kTilingRule, "%s is %d, but the rows of %s have only %d elements", part, used,
                matrix, length);
    }
    if (length > kLongestPlainRow && matrix[0] != 'C' && !traits_.long_rows && !traits_.on_a5) {
      fail_core(call, kTilingRule,
                "the rows of %s have %d elements; above 65535 the MatmulConfig needs "
                "intrinsicsCheck",
                matrix, length);
    }
  };
  const TCubeTiling& t = tiling_;
  a_.transposed ? require_row("A", "singleCoreM", t.singleCoreM, t.M)
                : require_row("A", "singleCoreK", t.singleCoreK, t.Ka);
  b_.transposed ? require_row("B", "singleCoreK", t.singleCoreK, t.Kb)
                : require_row("B", "singleCoreN", t.singleCoreN, t.N);
  require_row("C", "singleCoreN", t.singleCoreN, c_columns_ != 0 ? c_columns_ : t.N);
}

int64_t MatmulEngine::tile_count() const {
  return ceil_div(tiling_.singleCoreM, tiling_.baseM) *
         ceil_div(tiling_.singleCoreN, tiling_.baseN);
}

MatmulEngine::Tile MatmulEngine::tile_at(int64_t index) const {
  const int64_t down = ceil_div(tiling_.singleCoreM, tiling_.baseM);
  const int64_t across = ceil_div(tiling_.singleCoreN, tiling_.baseN);
  const bool rows_first = tiling_.iterateOrder == 0;
  const int64_t row = (rows_first ? index % down : index / across) * tiling_.baseM;
  const int64_t column = (rows_first ? index / down : index % across) * tiling_.baseN;
  return {row, column, std::min<int64_t>(tiling_.baseM, tiling_.singleCoreM - row),
          std::min<int64_t>(tiling_.baseN, tiling_.singleCoreN - column)};
}

Rows MatmulEngine::rows_of_a(const Tile& tile) const {
  const int k = tiling_.singleCoreK;
  return a_.transposed ? window(a_.data, traits_.input, tiling_.M, 0, tile.row, k, tile.rows)
                       : window(a_.data, traits_.input, tiling_.Ka, tile.row, 0, tile.rows, k);
}

Rows MatmulEngine::rows_of_b(const Tile& tile) const {
  const int k = tiling_.singleCoreK;
  return b_.transposed ? window(b_.data, traits_.input, tiling_.Kb, tile.column, 0, tile.columns, k)
                       : window(b_.data, traits_.input, tiling_.N, 0, tile.column, k, tile.columns);
}

Rows MatmulEngine::rows_of_c(const MatmulOutput& output, const Tile& tile) const {
  if (output.sequential) {
    return window(output.data, traits_.output, tile.columns, 0, 0, tile.rows, tile.columns);
  }
  return window(output.data, traits_.output, c_columns_ != 0 ? c_columns_ : tiling_.N, tile.row,
                tile.column, tile.rows, tile.columns);
}

bool MatmulEngine::announce_inputs(const Call& call, const Tile& tile) const {
  if (traits_.is_client) order_around_request();
  const Pipe pipe = traits_.is_client ? Pipe::kS : Pipe::kMte2;
  const auto read = [&](const Rows& rows) {
    return announce_access(call, pipe, AccessKind::kRead, rows);
  };
  const bool in_bounds =
      read(rows_of_a(tile)) && read(rows_of_b(tile)) &&
      (bias_ == nullptr || read(window(bias_, traits_.bias, 0, 0, tile.column, 1, tile.columns)));
  if (!traits_.is_client) order_pipes(Pipe::kMte2, Pipe::kFix);
  return in_bounds;
}

bool MatmulEngine::announce_output(const Call& call, const MatmulOutput& output,
                                   const Tile& tile) const {
  if (output.atomic > static_cast<uint8_t>(MatmulAtomic::kMin)) {
    fail_core(call, kUseRule, "enAtomic must be 0, 1, 2 or 3, not %d", output.atomic);
  }
  if (traits_.is_client) {
    order_around_request();
  } else {
    order_pipes(Pipe::kFix, Pipe::kFix);  // the API keeps its own stores in order
  }
  const bool in_bounds = announce_access(call, traits_.is_client ? Pipe::kS : Pipe::kFix,
                                         output.atomic ? AccessKind::kAtomic : AccessKind::kWrite,
                                         rows_of_c(output, tile));
  if (traits_.is_client) {
    for (Pipe pipe : {Pipe::kV, Pipe::kMte2, Pipe::kMte3}) order_pipes(Pipe::kS, pipe);
  }
  return in_bounds;
}

void MatmulEngine::accumulate(const Tile& tile, bool partial_sum, float* sums) const {
  const int64_t pitch = padded_columns(tile.columns);
  if (!partial_sum) {
    std::fill_n(sums, pitch, 0.0f);
    if (bias_ != nullptr) {
      widen(sums, window(bias_, traits_.bias, 0, 0, tile.column, 1, 1).data, traits_.bias,
            tile.columns);
    }
    for (int64_t row = 1; row < padded_rows(tile.rows); ++row)
      std::copy_n(sums, pitch, sums + row * pitch);
  }
  multiply_add({rows_of_a(tile), traits_.input, a_.transposed},
               {rows_of_b(tile), traits_.input, b_.transposed}, tile.rows, tile.columns,
               tiling_.singleCoreK, sums);
}

void MatmulEngine::write(const MatmulOutput& output, const Tile& tile, const float* sums) const {
  const Rows rows = rows_of_c(output, tile);
  const auto how = static_cast<MatmulAtomic>(output.atomic);
  std::vector<float> old(how == MatmulAtomic::kNone ? 0 : tile.columns), value(old.size());
  for (int64_t row = 0; row < tile.rows; ++row, sums += padded_columns(tile.columns)) {
    void* to = const_cast<char*>(static_cast<const char*>(rows.data)) + row * rows.pitch;
    if (how != MatmulAtomic::kNone) widen(old.data(), to, traits_.output, tile.columns);
    narrow(to, traits_.output, sums, tile.columns);
    if (how == MatmulAtomic::kNone) continue;
    // The chip rounds to C's type first, and memory combines in that type.
    widen(value.data(), to, traits_.output, tile.columns);
    for (int64_t i = 0; i < tile.columns; ++i) value[i] = combine(how, old[i], value[i]);
    narrow(to, traits_.output, value.data(), tile.columns);
  }
}

void MatmulEngine::compute_next(const Call& call, bool partial_sum) {
  const Tile tile = tile_at(computed_++);
  if (partial_sum &&
      (tile_count() != 1 || tile.rows != held_.rows || tile.columns != held_.columns)) {
    fail_core(call, kUseRule,
              "enPartialSum needs a product of one baseM x baseN tile, after another of its size");
  }
  held_ = tile;
  if (is_idle()) return;
  if (sums_ == nullptr)
    sums_ = new float[padded_rows(tiling_.baseM) * padded_columns(tiling_.baseN)]();
  if (announce_inputs(call, tile)) accumulate(tile, partial_sum, sums_);
}

bool MatmulEngine::iterate(const Call& call, bool partial_sum, bool deferred) {
  check_ready(call);
  if (iterations_ == tile_count()) return false;
  ++iterations_;
  deferred_ = deferred;
  if (!deferred) compute_next(call, partial_sum);
  return true;
}

void MatmulEngine::store_tile(const Call& call, const MatmulOutput& output, bool fetch_next) {
  if (deferred_ && fetch_next) {
    if (computed_ == tile_count()) {
      fail_core(call, kUseRule, "all %ld tiles have been fetched already", computed_);
    }
    compute_next(call, false);
  }
  if (held_.rows == 0) fail_core(call, kUseRule, "there is no tile to fetch: call Iterate first");
  if (!is_idle() && announce_output(call, output, held_)) write(output, held_, sums_);
}

void MatmulEngine::iterate_all(const Call& call, const MatmulOutput& output) {
  check_ready(call);
  restart();
  if (is_idle()) return;
  if (output.sequential) {
    while (iterate(call, false, false)) store_tile(call, output, false);
    return;
  }
  const Tile whole{0, 0, tiling_.singleCoreM, tiling_.singleCoreN};
  if (whole.rows == 0 || whole.columns == 0) return;
  if (!announce_inputs(call, whole) || !announce_output(call, output, whole)) return;
  thread_local std::vector<float> sums;
  sums.resize(
      std::max<size_t>(sums.size(), padded_rows(std::min(whole.rows, kBlockRows)) *
                                        padded_columns(std::min(whole.columns, kBlockColumns))));
  for (int64_t row = 0; row < whole.rows; row += kBlockRows) {
    for (int64_t column = 0; column < whole.columns; column += kBlockColumns) {
      const Tile block{row, column, std::min(kBlockRows, whole.rows - row),
                       std::min(kBlockColumns, whole.columns - column)};
      accumulate(block, false, sums.data());
      write(output, block, sums.data());
    }
  }
}

}  // namespace comm_ops::sim
