#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "matmul/fixpipe.h"
#include "matmul/gemm.h"
#include "matmul/tiling_rules.h"
#include "sim/matmul_engine.h"

namespace comm_ops::sim {
namespace {

constexpr int64_t kStripBytes = 32;
// IterateAll works in blocks of this size whatever the tiling says; the results are the same.
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 256;

size_t bytes_of_sums(int64_t rows, int64_t columns) {
  return padded_rows(rows) * padded_columns(columns) * sizeof(float);
}

// Calls `work` with the sums in their own type.
template <class Work>
void with_sums(ElementType input, void* sums, Work work) {
  input == ElementType::kInt8 ? work(static_cast<int32_t*>(sums)) : work(static_cast<float*>(sums));
}

void load_bias(float* sums, const void* bias, ElementType type, int64_t count) {
  widen(sums, bias, type, count);
}

void load_bias(int32_t* sums, const void* bias, ElementType, int64_t count) {
  std::copy_n(static_cast<const int32_t*>(bias), count, sums);
}

// A client's request reaches the cube core after its earlier work, and it waits for the answer.
void order_around_request() {
  for (Pipe pipe : {Pipe::kV, Pipe::kMte2, Pipe::kMte3}) order_pipes(pipe, Pipe::kS);
}

}  // namespace

MatmulEngine::~MatmulEngine() { std::free(sums_); }

void MatmulEngine::init(const Call& call, const TCubeTiling* tiling) {
  if (tiling == nullptr) fail_core(call, kTilingRule, "the TCubeTiling is null");
  tiling_ = *tiling;
  c_columns_ = 0;
  initialised_ = true;
  held_ = {};
  std::free(sums_);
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
  if (transposed && !traits_.a.transposable) {
    fail_core(call, kUseRule, "a transposed A needs ISTRANS = true in its MatmulType");
  }
  a_ = {data, transposed};
  restart();
}

void MatmulEngine::set_b(const Call& call, const void* data, bool transposed) {
  if (transposed && !traits_.b.transposable) {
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

void MatmulEngine::set_quant_scalar(uint64_t word) {
  has_quant_scalar_ = true;
  quant_scalar_ = word;
  quant_vector_ = nullptr;
}

void MatmulEngine::set_quant_vector(const uint64_t* words) {
  has_quant_scalar_ = false;
  quant_vector_ = words;
}

void MatmulEngine::restart() {
  iterations_ = computed_ = 0;
  deferred_ = false;
}

// Cube instructions do nothing on a vector core.
bool MatmulEngine::is_idle() const { return !traits_.is_client && !this_core().is_cube; }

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

Matrix MatmulEngine::input_matrix(const Operand& operand, bool is_nz, int64_t rows,
                                  int64_t columns) const {
  if (operand.transposed) std::swap(rows, columns);
  if (!is_nz) return Matrix::nd(operand.data, traits_.input, columns);
  return Matrix::nz(operand.data, traits_.input, round_up(rows, kFractalRows),
                    kStripBytes / bytes_of(traits_.input));
}

Factor MatmulEngine::factor_a(const Tile& tile) const {
  return {input_matrix(a_, traits_.a.is_nz, tiling_.M, tiling_.Ka), a_.transposed, tile.row, 0};
}

Factor MatmulEngine::factor_b(const Tile& tile) const {
  return {input_matrix(b_, traits_.b.is_nz, tiling_.Kb, tiling_.N), b_.transposed, 0, tile.column};
}

Matrix MatmulEngine::matrix_c(const MatmulOutput& output, const Tile& tile) const {
  const ElementType type = traits_.output;
  const int64_t block = kStripBytes / bytes_of(type);
  if (traits_.c_format < MatmulOutputFormat::kNz) {
    if (output.sequential) return Matrix::nd(output.data, type, tile.columns);
    const int64_t step = traits_.c_format == MatmulOutputFormat::kNdAligned ? block : 1;
    return Matrix::nd(output.data, type, round_up(c_columns_ != 0 ? c_columns_ : tiling_.N, step));
  }
  // Unlike those of A and B, the strips of C have M rows with no padding, and 16 columns of float.
  const bool split = traits_.c_format == MatmulOutputFormat::kNzSplitChannels;
  const int64_t rows = output.sequential ? tile.rows : tiling_.M;
  return Matrix::nz(output.data, type,
                    split || output.sequential ? round_up(rows, kFractalRows) : rows,
                    split ? block : std::max(block, kFractalRows));
}

// ascend950 can scale any output but int32. Earlier chips ignore a scale unless the types need one.
bool MatmulEngine::is_quantised() const {
  if (traits_.output == ElementType::kInt32) return false;
  if (traits_.input == ElementType::kInt8 || bytes_of(traits_.output) == 1) return true;
  return traits_.on_a5 && (has_quant_scalar_ || quant_vector_ != nullptr);
}

// Only the elements that count are announced, since the padding of a strip may hold anything.
bool MatmulEngine::announce(const Call& call, Pipe pipe, AccessKind kind, const Matrix& matrix,
                            const Tile& block) const {
  bool in_bounds = true;
  matrix.for_each_strip(block.row, block.column, block.rows, block.columns,
                        [&](const Rows& rows, int64_t, int64_t) {
                          in_bounds = in_bounds && announce_access(call, pipe, kind, rows);
                        });
  return in_bounds;
}

bool MatmulEngine::announce_inputs(const Call& call, const Tile& tile) const {
  if (traits_.is_client) order_around_request();
  const Pipe pipe = traits_.is_client ? Pipe::kS : Pipe::kMte2;
  const auto read = [&](const Factor& from, int64_t rows, int64_t columns) {
    const Tile block = from.transposed ? Tile{from.column, from.row, columns, rows}
                                       : Tile{from.row, from.column, rows, columns};
    return announce(call, pipe, AccessKind::kRead, from.matrix, block);
  };
  const Factor bias{Matrix::nd(bias_, traits_.bias, tiling_.N), false, 0, tile.column};
  const bool in_bounds = read(factor_a(tile), tile.rows, tiling_.singleCoreK) &&
                         read(factor_b(tile), tiling_.singleCoreK, tile.columns) &&
                         (bias_ == nullptr || read(bias, 1, tile.columns));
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
  if (is_quantised()) {
    if (quant_vector_ != nullptr &&
        !announce_access(call, traits_.is_client ? Pipe::kS : Pipe::kMte2, AccessKind::kRead,
                         {quant_vector_ + tile.column, tile.columns * sizeof(uint64_t)})) {
      return false;
    }
    if (!traits_.is_client) order_pipes(Pipe::kMte2, Pipe::kFix);
    check_quant(call, tile);
  }
  const bool in_bounds =
      announce(call, traits_.is_client ? Pipe::kS : Pipe::kFix,
               output.atomic ? AccessKind::kAtomic : AccessKind::kWrite, matrix_c(output, tile),
               output.sequential ? Tile{0, 0, tile.rows, tile.columns} : tile);
  if (traits_.is_client) {
    for (Pipe pipe : {Pipe::kV, Pipe::kMte2, Pipe::kMte3}) order_pipes(Pipe::kS, pipe);
  }
  return in_bounds;
}

void MatmulEngine::accumulate(const Tile& tile, bool partial_sum, void* memory) const {
  with_sums(traits_.input, memory, [&](auto* sums) {
    const int64_t pitch = padded_columns(tile.columns);
    if (!partial_sum) {
      std::fill_n(sums, pitch, 0);
      if (bias_ != nullptr) {
        load_bias(sums, static_cast<const char*>(bias_) + tile.column * bytes_of(traits_.bias),
                  traits_.bias, tile.columns);
      }
      for (int64_t row = 1; row < padded_rows(tile.rows); ++row)
        std::copy_n(sums, pitch, sums + row * pitch);
    }
    multiply_add(factor_a(tile), factor_b(tile), tile.rows, tile.columns, tiling_.singleCoreK,
                 sums);
  });
}

void MatmulEngine::write(const MatmulOutput& output, const Tile& tile, void* memory) const {
  std::vector<uint64_t> words(is_quantised() ? tile.columns : 0, quant_scalar_);
  if (quant_vector_ != nullptr)
    std::copy_n(quant_vector_ + tile.column, words.size(), words.data());
  const auto write_strip = [&](const Rows& strip, int64_t offset, int64_t count) {
    const Conversion conversion{traits_.output, static_cast<MatmulAtomic>(output.atomic),
                                traits_.relu, words.empty() ? nullptr : words.data() + offset};
    with_sums(traits_.input, memory, [&](const auto* sums) {
      for (int64_t row = 0; row < tile.rows; ++row) {
        store_sums(row_of(strip, row), sums + row * padded_columns(tile.columns) + offset, count,
                   conversion);
      }
    });
  };
  matrix_c(output, tile)
      .for_each_strip(output.sequential ? 0 : tile.row, output.sequential ? 0 : tile.column,
                      tile.rows, tile.columns, write_strip);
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
  if (sums_ == nullptr) sums_ = std::calloc(bytes_of_sums(tiling_.baseM, tiling_.baseN), 1);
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

// Each dense tile has the room of a whole one.
MatmulOutput MatmulEngine::dense_tile(const MatmulOutput& first, int64_t index) const {
  const int64_t offset = index * tile_room() * bytes_of(traits_.output);
  return {static_cast<char*>(first.data) + offset, first.atomic, true};
}

void* MatmulEngine::store_in_workspace(const Call& call) {
  if (!deferred_ || workspace_ == nullptr) {
    fail_core(call, kUseRule, "GetTensorC with no tensor needs SetWorkspace, then Iterate<false>");
  }
  const MatmulOutput output = dense_tile({workspace_, 0, true}, computed_);
  store_tile(call, output, true);
  return output.data;
}

void MatmulEngine::iterate_all(const Call& call, MatmulOutput output) {
  // In CANN, only the server of a vector core's Matmul heeds enSequentialWrite here.
  output.sequential &= traits_.is_client;
  check_ready(call);
  restart();
  if (is_idle()) return;
  if (output.sequential) {
    while (iterate(call, false, false)) store_tile(call, dense_tile(output, computed_ - 1), false);
    return;
  }
  const Tile whole{0, 0, tiling_.singleCoreM, tiling_.singleCoreN};
  if (whole.rows == 0 || whole.columns == 0) return;
  if (!announce_inputs(call, whole) || !announce_output(call, output, whole)) return;
  thread_local std::vector<std::byte> sums;
  sums.resize(std::max(sums.size(), bytes_of_sums(std::min(whole.rows, kBlockRows),
                                                  std::min(whole.columns, kBlockColumns))));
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
