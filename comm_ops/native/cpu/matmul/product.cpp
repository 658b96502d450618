#include "matmul/product.h"

namespace comm_ops::cpu {
namespace {

// A GEMM packs x2 on every call, which costs as much as multiplying some twenty rows.
constexpr int64_t kRowsWorthPacking = 1024;
// Multiply-adds between two notes of progress: about a second on one core.
constexpr int64_t kWorkPerStep = kChecksAddresses ? 0 : int64_t{1} << 35;

// With few rows, the widened panel should stay in the L2 cache. With many, reading x1 again for
// each panel matters more.
int64_t columns_per_panel(int64_t rows, int64_t k) {
  const int64_t fitting = (int64_t{1} << 17) / k / 64 * 64;
  return std::max<int64_t>(fitting, rows < 128 ? 128 : 512);
}

// The part of x2 that is widened at a time.
struct Block {
  int64_t depth, width;
};
constexpr Block kBand = {256, 4096};
constexpr int64_t kRowsForNarrowBands = 64, kNarrowBandWidth = 1024;
constexpr int64_t kRowsForPanels = 256;

// With few rows, reading x2 takes much of the time, and memory gives long runs twice as fast as the
// short ones of a panel. So an x2 with contiguous rows is cut along K, and the results are added.
Block block_for(int64_t rows, int64_t k, int64_t n, bool transposed) {
  if (transposed || rows >= kRowsForPanels) return {k, std::min(n, columns_per_panel(rows, k))};
  // With more rows it matters more that a band and its sums stay in the cache.
  const bool narrow = rows >= kRowsForNarrowBands && n >= 2 * kNarrowBandWidth;
  return {std::min(k, kBand.depth), narrow ? kNarrowBandWidth : std::min(n, kBand.width)};
}

// On the rank's threads, as the GEMM is. What these passes write is read next, or is a sliver of
// the work, so they have only plain stores.
template <class OneLine>
void for_each_line(int64_t lines, uint64_t line_bytes, const OneLine& one) {
  run_in_threads(lines, line_bytes, [&](uint64_t first, uint64_t count) {
    for (uint64_t line = first; line < first + count; ++line) one(line);
  });
}

[[noreturn]] void fail(const CommOpsGemmArguments& job) {
  throw Error(ACLNN_ERR_INNER, "the GEMM failed at M, K, N = " + std::to_string(job.m) + ", " +
                                   std::to_string(job.k) + ", " + std::to_string(job.n));
}

// c += a @ b, in float32. With AddressSanitizer it goes through run_gemm, which checks the bounds.
void add_product(CommOpsGemmArguments job) {
  if (const CommOpsGemm adding = commOpsGetAddingGemm(); adding && !kChecksAddresses) {
    if (adding(&job) != 0) fail(job);
    return note_progress();
  }
  const Scratch product(job.m * job.n * sizeof(float));
  const void* const parts[] = {job.c, product.bytes()};
  Sum terms{static_cast<size_t>(job.m * job.n), parts, 2};
  terms.sum = job.c;
  job.c = product.bytes();
  run_gemm(job);
  passes_for(Element::kFloat32).sum(terms);
}

}  // namespace

void require_gemm() {
  if (commOpsGetGemm()) return;
  throw Error(ACLNN_ERR_INNER_FIND_KERNEL_ERROR,
              "this CPU kernel needs a GEMM: call it through the comm_ops Python package, which "
              "registers torch's, or give one to commOpsSetGemm (see comm_ops/gemm.h)");
}

bool run_gemm(const CommOpsGemmArguments& job) {
  require_gemm();
  expect_addressable(job.a, job.m * job.k * aclDataTypeSize(job.dtype));
  const bool is_int8 = job.dtype == ACL_INT8;
  expect_addressable(job.c, job.m * job.n * aclDataTypeSize(is_int8 ? ACL_INT32 : job.dtype));
  const int32_t status = (is_int8 ? commOpsGetInt8Gemm() : commOpsGetGemm())(&job);
  if (status == COMM_OPS_GEMM_DECLINED && job.dtype != ACL_FLOAT && !is_int8) return false;
  if (status != 0) fail(job);
  note_progress();
  return true;
}

Lines lines_of(const Tensor& matrix) {
  // The stride of an axis of length 1 is arbitrary, and a GEMM may reject it.
  if (matrix.shape[1] > 1 && matrix.strides[1] != 1) return {true, matrix.strides[1]};
  return {false, matrix.shape[0] > 1 ? matrix.strides[0] : matrix.shape[1]};
}

Product::Product(const Tensor& x2, const std::optional<Tensor>& bias)
    : dtype_(x2.dtype),
      element_bytes_(aclDataTypeSize(x2.dtype)),
      k_(x2.shape[0]),
      n_(x2.shape[1]),
      x2_(bytes_of(x2)),
      bias_(bias ? &*bias : nullptr) {
  const Lines lines = lines_of(x2);
  transposed_ = lines.are_columns;
  stride_ = lines.stride;
}

Product Product::without_bias() const {
  Product plain = *this;
  plain.bias_ = nullptr;
  return plain;
}

void Product::multiply(const char* x1, int64_t rows, char* out) const {
  if (rows == 0 || n_ == 0) return;
  Span span(Activity::kCompute, "matmul", rows * out_row_bytes());
  if (k_ == 0) return fill_with_bias(rows, out);
  const int64_t step = std::max(kRowsWorthPacking, kWorkPerStep / k_ / n_);
  for (int64_t row = 0; row < rows; row += step) {
    const char* from = x1 + row * in_row_bytes();
    char* to = out + row * out_row_bytes();
    const int64_t count = std::min(step, rows - row);
    if (multiply_directly(from, count, to)) continue;
    for (int64_t done = 0; done < count; done += kRowsWorthPacking) {
      multiply_widened(from + done * in_row_bytes(), std::min(kRowsWorthPacking, count - done),
                       to + done * out_row_bytes());
    }
  }
}

bool Product::multiply_directly(const char* x1, int64_t rows, char* out) const {
  const bool wider_bias = bias_ && bias_->dtype != dtype_;
  const void* bias = bias_ && !wider_bias ? bias_->data() : nullptr;
  const int64_t row_stride = transposed_ ? 1 : stride_, column_stride = transposed_ ? stride_ : 1;
  if (!run_gemm({dtype_, rows, k_, n_, x1, x2_, {row_stride, column_stride}, bias, out})) {
    return false;
  }
  for_each_line(wider_bias ? rows : 0, 2 * out_row_bytes(), [&](int64_t row) {
    Sum terms{static_cast<size_t>(n_), &terms.sum, 1, 0, static_cast<const float*>(bias_->data())};
    terms.sum = out + row * out_row_bytes();
    passes_for(dtype_).sum(terms);
  });
  return true;
}

void Product::multiply_widened(const char* x1, int64_t rows, char* out) const {
  const Passes& passes = passes_for(dtype_);
  const Block most = block_for(rows, k_, n_, transposed_);
  const Scratch a(rows * k_ * sizeof(float)), b(most.depth * most.width * sizeof(float));
  const Scratch c(rows * most.width * sizeof(float));
  const Scratch bias_space(bias_ ? n_ * sizeof(float) : 0);
  const float* bias = bias_as_floats(bias_space);
  // The GEMM takes no row stride for x1, so each block's columns of it become a matrix.
  for (int64_t start = 0; start < k_; start += most.depth) {
    widen_lines(x1 + start * element_bytes_, k_, rows, std::min(most.depth, k_ - start),
                a.floats() + rows * start);
  }
  for (int64_t first = 0; first < n_; first += most.width) {
    const int64_t width = std::min(most.width, n_ - first);
    for (int64_t start = 0; start < k_; start += most.depth) {
      const int64_t depth = std::min(most.depth, k_ - start);
      const int64_t lines = transposed_ ? width : depth, length = transposed_ ? depth : width;
      const int64_t corner = transposed_ ? first * stride_ + start : start * stride_ + first;
      widen_lines(x2_ + corner * element_bytes_, stride_, lines, length, b.floats());
      const int64_t row_stride = transposed_ ? 1 : width, column_stride = transposed_ ? depth : 1;
      const CommOpsGemmArguments job{ACL_FLOAT,
                                     rows,
                                     depth,
                                     width,
                                     a.floats() + rows * start,
                                     b.floats(),
                                     {row_stride, column_stride},
                                     nullptr,
                                     c.floats()};
      if (start == 0) {
        run_gemm(job);
      } else {
        add_product(job);
      }
    }
    for_each_line(rows, width * (sizeof(float) + element_bytes_), [&](int64_t row) {
      passes.narrow(c.floats() + row * width, bias ? bias + first : nullptr,
                    out + (row * n_ + first) * element_bytes_, width);
    });
  }
}

void Product::widen_lines(const char* from, int64_t stride, int64_t lines, int64_t length,
                          float* to) const {
  const Passes& passes = passes_for(dtype_);
  for_each_line(lines, length * (element_bytes_ + sizeof(float)), [&](int64_t line) {
    passes.widen(from + line * stride * element_bytes_, to + line * length, length);
  });
}

void Product::fill_with_bias(int64_t rows, char* out) const {
  const Scratch bias_space(bias_ ? n_ * sizeof(float) : 0);
  Sum terms{static_cast<size_t>(n_)};
  terms.bias = bias_as_floats(bias_space);
  for (int64_t row = 0; row < rows; ++row) {
    terms.sum = out + row * out_row_bytes();
    passes_for(dtype_).sum(terms);
  }
}

const float* Product::bias_as_floats(const Scratch& space) const {
  if (!bias_) return nullptr;
  passes_for(bias_->dtype).widen(bias_->data(), space.floats(), n_);
  return space.floats();
}

}  // namespace comm_ops::cpu
