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
  if (status != 0) {
    throw Error(ACLNN_ERR_INNER, "the GEMM failed at M, K, N = " + std::to_string(job.m) + ", " +
                                     std::to_string(job.k) + ", " + std::to_string(job.n));
  }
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
  for (int64_t row = 0; wider_bias && row < rows; ++row) {
    Sum terms{static_cast<size_t>(n_), &terms.sum, 1, 0, static_cast<const float*>(bias_->data())};
    terms.sum = out + row * out_row_bytes();
    passes_for(dtype_).sum(terms);
  }
  return true;
}

void Product::multiply_widened(const char* x1, int64_t rows, char* out) const {
  const Passes& passes = passes_for(dtype_);
  const int64_t panel = std::min(n_, columns_per_panel(rows, k_));
  const Scratch a(rows * k_ * sizeof(float)), b(k_ * panel * sizeof(float));
  const Scratch c(rows * panel * sizeof(float)), bias_space(bias_ ? n_ * sizeof(float) : 0);
  const float* bias = bias_as_floats(bias_space);
  passes.widen(x1, a.floats(), rows * k_);
  for (int64_t first = 0; first < n_; first += panel) {
    const int64_t width = std::min(panel, n_ - first);
    const int64_t lines = transposed_ ? width : k_, length = transposed_ ? k_ : width;
    const char* corner = x2_ + first * (transposed_ ? stride_ : 1) * element_bytes_;
    for (int64_t line = 0; line < lines; ++line) {
      passes.widen(corner + line * stride_ * element_bytes_, b.floats() + line * length, length);
    }
    const int64_t row_stride = transposed_ ? 1 : width, column_stride = transposed_ ? k_ : 1;
    run_gemm({ACL_FLOAT,
              rows,
              k_,
              width,
              a.floats(),
              b.floats(),
              {row_stride, column_stride},
              nullptr,
              c.floats()});
    for (int64_t row = 0; row < rows; ++row) {
      passes.narrow(c.floats() + row * width, bias ? bias + first : nullptr,
                    out + (row * n_ + first) * element_bytes_, width);
    }
  }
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
