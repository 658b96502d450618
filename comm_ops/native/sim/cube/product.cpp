// Mmad.
#include <cfloat>
#include <cmath>
#include <utility>

#include "core/elements.h"
#include "core/narrowing.h"
#include "cube/hf32.h"
#include "cube/product_factor.h"
#include "matmul/gemm.h"

namespace comm_ops::sim {
namespace {

constexpr size_t kBiasAlignment = 64;
// The chip lets the next Mmad read the sums of one that has this many whole fractals.
constexpr size_t kFractalsThatNeedNoBarrier = 10;

const char* name_of_element(const View& view) {
  return view.element_bits == 4 ? "int4" : name_of(view.type);
}

void check_product_types(Core& core, const Call& call, const View& c, const View& a,
                         const View& b) {
  const bool is_integer = a.type == ElementType::kInt8 || a.element_bits == 4;
  const bool is_float = is_floating(a.type) && a.type != ElementType::kOther;
  if (a.type == b.type && a.element_bits == b.element_bits && (is_integer || is_float) &&
      c.type == (is_integer ? ElementType::kInt32 : ElementType::kFloat)) {
    return;
  }
  core.fail("invalid-argument", call,
            format("%s cannot multiply %s by %s into %s. It takes two of half, bfloat16_t or float "
                   "into float, or two of int8_t or int4b_t into int32_t",
                   call.api, name_of_element(a), name_of_element(b), name_of_element(c)));
}

void check_bias(Core& core, const Call& call, const View& c, const View& bias,
                const ProductParams& params) {
  if (params.starts_from_bias) {
    require_operand_in(core, call, "bias", bias, Space::kBias);
  } else if (bias.data != c.data) {
    core.fail("unsupported", call,
              format("the bias of %s is in L0C, but is not its destination; put it in the bias "
                     "table, at TPosition::C2",
                     call.api));
  }
  if (!params.starts_from_zero) return;
  core.report(Severity::kWarning, "invalid-argument", call,
              format("%s ignores its bias, since cmatrixInitVal is true", call.api));
}

CubeFactor left_factor(const View& a, const ProductParams& params) {
  if (params.m == 1 && !params.is_sparse) return CubeFactor::left(a, 1, params.k, 0);
  const size_t fractals = ceil_div(params.k * a.element_bits, 8 * kBlockBytes);
  const bool has_pairs = params.is_sparse || (params.aligns_k && a.type == ElementType::kFloat);
  return CubeFactor::left(a, params.m, params.k, round_up(fractals, has_pairs ? 2 : size_t{1}));
}

// One Mmad whose operands have been checked. It computes whole fractals of C, padding included.
class CubeProduct {
 public:
  CubeProduct(Core& core, const Call& call, const View& c, const View& a, const View& b,
              const View& bias, const ProductParams& params)
      : instruction_(core, call, Pipe::kM),
        c_(c),
        b_(b),
        bias_(bias),
        params_(params),
        left_(left_factor(a, params)),
        right_(CubeFactor::right(b, params.n,
                                 params.is_sparse ? (params.k + 3) / 4 * 2 : params.k.kept)),
        rows_(round_up(size_t{params.m}, kFractalSide)),
        columns_(right_.line_count()),
        has_floats_(a.type == ElementType::kFloat) {
    instruction_.work.multiply_adds = params.m * params.n * params.k / (params.is_sparse ? 2 : 1);
    instruction_.require_aligned(c, "destination", kSumFractalBytes);
    instruction_.require_aligned(a, "left matrix", kFactorFractalBytes);
    instruction_.require_aligned(b, "right matrix", kFactorFractalBytes);
    if (uses_bias()) instruction_.require_aligned(bias, "bias", kBiasAlignment);
  }

  void run() {
    announce();
    c_.type == ElementType::kFloat ? compute<float>() : compute<int32_t>();
  }

 private:
  bool uses_bias() const { return params_.starts_from_bias && !params_.starts_from_zero; }
  bool accumulates() const { return !params_.starts_from_bias && !params_.starts_from_zero; }

  // Garbage in a row of A spoils that row of C, and garbage in a column of B or the bias that
  // column.
  void announce() {
    GarbageOrigins rows(rows_), columns(columns_);
    std::fill(rows.begin() + left_.line_count(), rows.end(), instruction_.call);
    left_.read(instruction_, 0, rows);
    right_.read(instruction_, 1, columns);
    std::vector<Dataflow::Garbage>& garbage = instruction_.flow.garbage;
    if (uses_bias()) {
      View words = bias_;
      words.element_bytes = kSumBytes;
      instruction_.read(words, 0, params_.n * kSumBytes, 2);
      for (const auto& [first, end, origin] : std::exchange(garbage, {}))
        std::fill(columns.begin() + first, columns.begin() + end, origin);
    }
    if (accumulates()) instruction_.read(c_, 0, rows_ * columns_ * kSumBytes, 3);
    if (instruction_.core.machine->sanitizer) spread(rows, columns, garbage);
    instruction_.write(c_, 0, rows_ * columns_ * kSumBytes);
  }

  void spread(const GarbageOrigins& rows, const GarbageOrigins& columns,
              std::vector<Dataflow::Garbage>& garbage) const {
    const size_t old = garbage.size();
    const auto add = [&](size_t first, size_t count, const Call& origin) {
      if (garbage.size() > old && garbage.back().end == first &&
          garbage.back().origin.site.line == origin.site.line) {
        garbage.back().end += count;
      } else {
        garbage.push_back({first, first + count, origin});
      }
    };
    for (size_t strip = 0; strip < columns_; strip += kFractalSide) {
      const std::optional<Call>* of_strip = &columns[strip];
      const bool has_garbage =
          std::any_of(of_strip, of_strip + kFractalSide, [](auto& origin) { return origin; });
      for (size_t row = 0; row < rows_; ++row) {
        const size_t first = strip * rows_ + row * kFractalSide;
        if (rows[row]) {
          add(first, kFractalSide, *rows[row]);
          continue;
        }
        for (size_t i = 0; has_garbage && i < kFractalSide; ++i) {
          if (of_strip[i]) add(first + i, 1, *of_strip[i]);
        }
      }
    }
  }

  // Calls visit(in L0C, index in the sums) for each row of each strip.
  template <class Visit>
  void for_each_strip_row(Visit visit) const {
    const size_t pitch = padded_columns(columns_);
    for (size_t strip = 0; strip < columns_; strip += kFractalSide) {
      uint8_t* first = c_.data + strip * rows_ * kSumBytes;
      for (size_t row = 0; row < left_.line_count(); ++row)
        visit(first + row * kStripRowBytes, row * pitch + strip);
    }
  }

  template <class Sum>
  void start(std::vector<Sum>& sums) const {
    const size_t pitch = padded_columns(columns_);
    sums.assign(padded_rows(left_.line_count()) * pitch, 0);
    for (size_t row = 0; uses_bias() && row < left_.line_count(); ++row)
      std::memcpy(&sums[row * pitch], bias_.data, params_.n * kSumBytes);
    if (!accumulates()) return;
    for_each_strip_row(
        [&](const uint8_t* old, size_t at) { std::memcpy(&sums[at], old, kStripRowBytes); });
  }

  template <class Sum>
  void add_product(std::vector<Sum>& sums) const {
    thread_local std::vector<float> left_storage, right_storage;
    const Matrix a = left_.lines(left_storage);
    const Matrix b = params_.is_sparse ? right_.sparse_lines(sparse_indices(), right_storage)
                                       : right_.lines(right_storage);
    const uint64_t control = control_register();
    if (has_floats_ && control & kHf32Bit) {
      for (std::vector<float>* factor : {&left_storage, &right_storage})
        round_to_hf32(factor->data(), factor->size(), control & kHf32TiesAwayBit);
    }
    multiply_add({a, false, 0, 0}, {b, true, 0, 0}, left_.line_count(), columns_, params_.k,
                 sums.data());
  }

  const uint8_t* sparse_indices() const {
    Core& core = instruction_.core;
    return &product_state(core).sparse_indices[(b_.data - core.memories[Space::kL0b].data) / 4];
  }

  template <class Sum>
  void compute() {
    thread_local std::vector<Sum> sums;
    start(sums);
    if constexpr (std::is_same_v<Sum, float>) {
      add_product(sums);
      if (!(control_register() & VectorRegisters::kKeepsInfinities)) {
        for (float& sum : sums) sum = std::isnan(sum) ? 0 : std::clamp(sum, -FLT_MAX, FLT_MAX);
      }
    } else {
      // Integers always saturate. One product alone is too short to do so.
      std::vector<int32_t> product(sums.size());
      add_product(product);
      for (size_t i = 0; i < sums.size(); ++i)
        sums[i] = std::clamp<int64_t>(int64_t{sums[i]} + product[i], INT32_MIN, INT32_MAX);
    }
    if (left_.line_count() < rows_) poison(c_.data, rows_ * columns_ * kSumBytes);
    for_each_strip_row([&](uint8_t* to, size_t at) { std::memcpy(to, &sums[at], kStripRowBytes); });
  }

  Instruction instruction_;
  const View &c_, &b_, &bias_;
  const ProductParams& params_;
  const CubeFactor left_, right_;
  const size_t rows_, columns_;  // of C, in whole fractals
  const bool has_floats_;
};

// Mmads follow each other without a barrier, unless one adds to sums right after a small one.
void follow_earlier_products(Core& core, ProductState& state, const ProductParams& params) {
  Ticks earlier = {};
  earlier[kCubeLane] = core.clock.issued()[kCubeLane];
  const bool reads_sums = !params.starts_from_zero && !params.starts_from_bias;
  if (reads_sums && state.last_product_was_small) --earlier[kCubeLane];
  core.wait_for(Pipe::kM, earlier);
  state.last_product_was_small =
      (params.m / kFractalSide) * (params.n / kFractalSide) < kFractalsThatNeedNoBarrier;
}

}  // namespace

void multiply_on_cube(const Call& call, const View& c, const View& a, const View& b,
                      const View* bias, const ProductParams& params) {
  Core& core = enter(call);
  if (!core.is_cube) return;
  for (const auto& [name, size] : {std::pair("m", params.m), {"n", params.n}, {"k", params.k}})
    check_12_bits(call, name, checked(call, name, size));
  if (params.m == 0 || params.n == 0 || params.k == 0) return;
  require_operand_in(core, call, "destination", c, Space::kL0c);
  require_operand_in(core, call, "left matrix", a, Space::kL0a);
  require_operand_in(core, call, "right matrix", b, Space::kL0b);
  check_product_types(core, call, c, a, b);
  if (bias) check_bias(core, call, c, *bias, params);
  if (a.element_bits == 4 && params.k % 2 != 0) {
    core.trap("invalid-argument", call,
              format("k of %s is %zu; for int4b_t it must be even", call.api, size_t{params.k}));
  }
  ProductState& state = product_state(core);
  if (params.is_sparse && state.sparse_indices.empty()) {
    core.fail("uninitialized", call,
              format("%s has no indices: load its right matrix with LoadDataWithSparse", call.api));
  }

  const size_t begin = c.data - core.memories[Space::kL0c].data;
  const size_t fractals = ceil_div(params.m, kFractalSide) * ceil_div(params.n, kFractalSide);
  const std::vector<L0cRange> sums = {{begin, begin + fractals * kSumFractalBytes}};
  follow_earlier_products(core, state, params);
  state.unit_flags.await(core, call, Pipe::kM, params.unit_flag, sums);
  const View first_bias = view_in<float>(Space::kBias, nullptr);
  CubeProduct(core, call, c, a, b, bias ? *bias : first_bias, params).run();
  state.unit_flags.hand_over(core, call, Pipe::kM, params.unit_flag, sums);
}

}  // namespace comm_ops::sim
