#include "matmul/int8_product.h"

namespace comm_ops::cpu {
namespace {

// So many products of int8 stay within 2^24, up to which float32 holds every integer.
constexpr int64_t kExactInFloat32 = 1024;
// For x1 widened, or for the int32 product, so that a thread keeps the memory for its next call.
constexpr int64_t kMostElementsAtOnce = kChecksAddresses ? 1 << 12 : 8 << 20;

// The part of x2 that is widened at a time. Panels are taken across a strip of columns, and then
// further down it.
struct Panel {
  int64_t depth, width;
  int64_t strip;  // a multiple of the width
};

// With few rows it should stay in the L2 cache, and use up the pages of x2 that it touches. With
// many, packing x1 again for each panel matters more. None is deeper than float32 is exact.
Panel panel_for(int64_t rows, bool transposed) {
  if (rows >= 128) return {kExactInFloat32, 512, 512};
  if (transposed) return {512, 128, 128};
  // With a row or two, reading x2 takes most of the time, and long runs are the fastest.
  return rows <= 2 ? Panel{32, 4096, 4096} : Panel{256, 256, 4096};
}

void widen_lines(const int8_t* from, size_t stride, float* to, size_t lines, size_t length) {
  const auto widen = int8_passes().widen;
  run_in_threads(lines, length * (1 + sizeof(float)), [&](uint64_t first, uint64_t count) {
    widen(from + first * stride, stride, to + first * length, count, length);
  });
}

// The length of equal parts of at most `most`, so that the last is not a sliver.
int64_t even_step(int64_t count, int64_t most) {
  const int64_t parts = (count + most - 1) / most;
  return (count + parts - 1) / parts;
}

}  // namespace

Int8Product::Int8Product(const Tensor& x2)
    : k_(x2.shape[0]),
      n_(x2.shape[1]),
      x2_(static_cast<const int8_t*>(x2.data())),
      transposed_(lines_of(x2).are_columns),
      stride_(lines_of(x2).stride) {}

void Int8Product::multiply(const int8_t* x1, int64_t rows, const Consume& consume) const {
  if (rows == 0 || n_ == 0) return;
  Span span(Activity::kCompute, "matmul", rows * n_ * sizeof(int32_t));
  if (k_ == 0) {
    const std::vector<int32_t> zeros(n_);
    for (int64_t row = 0; row < rows; ++row) consume(row, 0, zeros.data(), n_);
    return;
  }
  const bool directly = suits_int8_gemm();
  const int64_t row_elements = directly ? n_ : std::max(k_, kExactInFloat32);
  const int64_t step = even_step(rows, std::max<int64_t>(kMostElementsAtOnce / row_elements, 1));
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = std::min(step, rows - first);
    if (directly) {
      multiply_directly(x1 + first * k_, first, count, consume);
    } else {
      multiply_widened(x1 + first * k_, first, count, consume);
    }
  }
}

bool Int8Product::suits_int8_gemm() const {
  return commOpsGetInt8Gemm() && k_ > 1 && n_ > 1 && stride_ == (transposed_ ? k_ : n_);
}

void Int8Product::multiply_directly(const int8_t* x1, int64_t first, int64_t rows,
                                    const Consume& consume) const {
  const Scratch space(rows * n_ * sizeof(int32_t));
  int32_t* product = reinterpret_cast<int32_t*>(space.bytes());
  const int64_t row_stride = transposed_ ? 1 : n_, column_stride = transposed_ ? k_ : 1;
  run_gemm({ACL_INT8, rows, k_, n_, x1, x2_, {row_stride, column_stride}, nullptr, product});
  for (int64_t row = 0; row < rows; ++row) consume(first + row, 0, product + row * n_, n_);
}

void Int8Product::multiply_widened(const int8_t* x1, int64_t first, int64_t rows,
                                   const Consume& consume) const {
  const Int8Passes& passes = int8_passes();
  const Panel most = panel_for(rows, transposed_);
  const Panel panel = {std::min(k_, most.depth), std::min(n_, most.width), most.strip};
  const Scratch a(rows * k_ * sizeof(float)), b(panel.depth * panel.width * sizeof(float));
  const Scratch c(rows * panel.width * sizeof(float));
  // With a single stretch of K, no sum has to be kept.
  const int64_t sums_stride = panel.depth < k_ ? std::min(n_, panel.strip) : 0;
  const Scratch sums(std::max(rows * sums_stride, std::min(n_, panel.strip)) * sizeof(int32_t));

  const auto add_panel = [&](int64_t start, int64_t column) {
    const int64_t depth = std::min(panel.depth, k_ - start);
    const int64_t width = std::min(panel.width, n_ - column);
    if (transposed_) {
      widen_lines(x2_ + column * stride_ + start, stride_, b.floats(), width, depth);
    } else {
      widen_lines(x2_ + start * stride_ + column, stride_, b.floats(), depth, width);
    }
    const int64_t row_stride = transposed_ ? 1 : width, column_stride = transposed_ ? depth : 1;
    run_gemm({ACL_FLOAT,
              rows,
              depth,
              width,
              a.floats() + start * rows,
              b.floats(),
              {row_stride, column_stride},
              nullptr,
              c.floats()});
    int32_t* total = reinterpret_cast<int32_t*>(sums.bytes()) + column % panel.strip;
    for (int64_t row = 0; row < rows; ++row, total += sums_stride) {
      passes.accumulate(c.floats() + row * width, total, width, start == 0);
      if (start + depth == k_) consume(first + row, column, total, width);
    }
  };

  // Each stretch of K becomes a contiguous matrix of its own.
  for (int64_t start = 0; start < k_; start += panel.depth) {
    widen_lines(x1 + start, k_, a.floats() + start * rows, rows, std::min(panel.depth, k_ - start));
  }
  for (int64_t left = 0; left < n_; left += panel.strip) {
    const int64_t right = std::min(left + panel.strip, n_);
    for (int64_t start = 0; start < k_; start += panel.depth) {
      for (int64_t column = left; column < right; column += panel.width) add_panel(start, column);
    }
  }
}

}  // namespace comm_ops::cpu
