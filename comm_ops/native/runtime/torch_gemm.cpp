// Fills the GEMM slots with torch's products.
#include <atomic>
#include <cstring>
#include <exception>

#include "comm_ops/gemm.h"

namespace comm_ops {
namespace {

// oneDNN takes some 10 µs to set a call up, and has no edge on a single row.
constexpr double kLeastWorkForLinear = 1 << 20;

CommOpsTorchFunctions torch;
CommOpsTorchInt8Functions torch_int8;
std::atomic<CommOpsGemm> registered_int8_gemm{nullptr};

// Null if torch failed to make it.
struct TorchTensor {
  TorchTensor() = default;
  TorchTensor(const void* data, int32_t dtype, int64_t rows, int64_t columns, int64_t row_stride,
              int64_t column_stride) {
    const int64_t sizes[] = {rows, columns}, strides[] = {row_stride, column_stride};
    torch.fromBlob(data, 2, sizes, strides, 0, dtype, torch.cpu, -1, &handle);
  }
  TorchTensor(const void* data, int32_t dtype, int64_t length) {
    const int64_t stride = 1;
    if (data) torch.fromBlob(data, 1, &length, &stride, 0, dtype, torch.cpu, -1, &handle);
  }
  TorchTensor(const TorchTensor&) = delete;
  ~TorchTensor() {
    if (handle) torch.deleteTensor(handle);
  }

  void* handle = nullptr;
};

bool suits_linear(const CommOpsGemmArguments& job) {
  const bool dense = job.bStrides[0] == job.n || job.bStrides[1] == job.k;
  return torch.linear && job.dtype == ACL_FLOAT && job.m > 1 && job.n > 1 && job.k > 1 && dense &&
         static_cast<double>(job.m) * job.k * job.n >= kLeastWorkForLinear;
}

bool run_linear(const CommOpsGemmArguments& job, const TorchTensor& a, TorchTensor& bias) {
  const TorchTensor weight(job.b, torch.float32, job.n, job.k, job.bStrides[1], job.bStrides[0]);
  TorchTensor out;
  void* data = nullptr;
  if (!weight.handle ||
      torch.linear(a.handle, weight.handle, job.bias ? &bias.handle : nullptr, "none", nullptr, 0,
                   nullptr, &out.handle) != 0 ||
      torch.dataPointer(out.handle, &data) != 0) {
    return false;
  }
  memcpy(job.c, data, job.m * job.n * sizeof(float));
  return true;
}

bool run_mm(const CommOpsGemmArguments& job, int32_t dtype, const TorchTensor& a,
            const TorchTensor& bias) {
  const TorchTensor b(job.b, dtype, job.k, job.n, job.bStrides[0], job.bStrides[1]);
  const TorchTensor c(job.c, dtype, job.m, job.n, job.n, 1);
  if (!b.handle || !c.handle) return false;
  if (job.bias) return torch.addmm(c.handle, bias.handle, a.handle, b.handle, 1, 1) == 0;
  return torch.mm(c.handle, a.handle, b.handle) == 0;
}

int32_t torch_gemm(const CommOpsGemmArguments* job) {
  const int32_t dtype = job->dtype == ACL_FLOAT16 ? torch.float16
                        : job->dtype == ACL_BF16  ? torch.bfloat16
                                                  : torch.float32;
  if (dtype < 0) return COMM_OPS_GEMM_DECLINED;
  const TorchTensor a(job->a, dtype, job->m, job->k, job->k, 1);
  TorchTensor bias(job->bias, dtype, job->n);
  if (!a.handle || (job->bias && !bias.handle)) return COMM_OPS_GEMM_FAILED;
  const bool done = suits_linear(*job) ? run_linear(*job, a, bias) : run_mm(*job, dtype, a, bias);
  return done ? 0 : COMM_OPS_GEMM_FAILED;
}

int32_t torch_adding_gemm(const CommOpsGemmArguments* job) {
  const TorchTensor a(job->a, torch.float32, job->m, job->k, job->k, 1);
  const TorchTensor b(job->b, torch.float32, job->k, job->n, job->bStrides[0], job->bStrides[1]);
  const TorchTensor c(job->c, torch.float32, job->m, job->n, job->n, 1);
  if (!a.handle || !b.handle || !c.handle) return COMM_OPS_GEMM_FAILED;
  return torch.addmm(c.handle, c.handle, a.handle, b.handle, 1, 1) == 0 ? 0 : COMM_OPS_GEMM_FAILED;
}

int32_t torch_int8_gemm(const CommOpsGemmArguments* job) {
  const TorchTensor a(job->a, torch_int8.int8, job->m, job->k, job->k, 1);
  const TorchTensor b(job->b, torch_int8.int8, job->k, job->n, job->bStrides[0], job->bStrides[1]);
  const TorchTensor c(job->c, torch_int8.int32, job->m, job->n, job->n, 1);
  if (!a.handle || !b.handle || !c.handle) return COMM_OPS_GEMM_FAILED;
  if (torch_int8.intMm) {
    return torch_int8.intMm(c.handle, a.handle, b.handle) == 0 ? 0 : COMM_OPS_GEMM_FAILED;
  }
  try {
    torch_int8.intMmOperator(a.handle, b.handle, c.handle);
    return 0;
  } catch (const std::exception&) {
    return COMM_OPS_GEMM_FAILED;
  }
}

}  // namespace
}  // namespace comm_ops

void commOpsUseTorchGemm(const CommOpsTorchFunctions* functions) {
  comm_ops::torch = *functions;
  commOpsSetGemm(comm_ops::torch_gemm);
}

CommOpsGemm commOpsGetAddingGemm() {
  const bool usable = commOpsGetGemm() == comm_ops::torch_gemm && !comm_ops::torch.linear;
  return usable ? comm_ops::torch_adding_gemm : nullptr;
}

void commOpsSetInt8Gemm(CommOpsGemm gemm) { comm_ops::registered_int8_gemm = gemm; }
CommOpsGemm commOpsGetInt8Gemm() { return comm_ops::registered_int8_gemm; }

void commOpsUseTorchInt8Gemm(const CommOpsTorchInt8Functions* functions) {
  const bool usable = functions && (functions->intMm || functions->intMmOperator);
  if (usable) comm_ops::torch_int8 = *functions;
  commOpsSetInt8Gemm(usable ? comm_ops::torch_int8_gemm : nullptr);
}
