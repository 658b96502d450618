// The matrix product that CPU kernels call through commOpsGetGemm, and how torch supplies it.
#pragma once

#include "comm_ops/extensions.h"

#ifdef __cplusplus
extern "C" {
#endif

// c (m, n) = a (m, k) @ b (k, n) + bias (n), all of one dtype. No size is 0. a and c are
// contiguous; one of b's strides, which count elements, is 1.
struct CommOpsGemmArguments {
  aclDataType dtype;
  int64_t m, k, n;
  const void* a;
  const void* b;
  int64_t bStrides[2];
  const void* bias;  // may be null
  void* c;
};

// A GEMM that is slow at a 16-bit dtype declines it, and is asked again in float32.
enum { COMM_OPS_GEMM_FAILED = 1, COMM_OPS_GEMM_DECLINED = 2 };

// Functions of libtorch's C interface, the one that it keeps stable for AOTInductor. Python looks
// them up, so nothing here links libtorch, and a product needs neither the interpreter nor its
// lock.
typedef struct {
  int32_t (*fromBlob)(const void* data, int64_t ndim, const int64_t* sizes, const int64_t* strides,
                      int64_t offset, int32_t dtype, int32_t deviceType, int32_t deviceIndex,
                      void** tensor);
  int32_t (*deleteTensor)(void* tensor);
  int32_t (*dataPointer)(void* tensor, void** data);
  int32_t (*mm)(void* out, void* a, void* b);
  int32_t (*addmm)(void* out, void* bias, void* a, void* b, double beta, double alpha);
  // oneDNN's product, or null where mm is as fast in float32.
  int32_t (*linear)(void* x, void* weight, void** bias, const char* activation,
                    const double** scalars, int64_t scalarCount, const char** algorithm,
                    void** out);
  // torch's codes. -1 declines a dtype.
  int32_t cpu, float32, float16, bfloat16;
} CommOpsTorchFunctions;

// Not while a kernel is running.
ACL_FUNC_VISIBILITY void commOpsUseTorchGemm(const CommOpsTorchFunctions* functions);

// A GEMM that adds a @ b to c, in float32 and with no bias. Null unless torch's is the one in use,
// and adding is as fast as its plain product.
ACL_FUNC_VISIBILITY CommOpsGemm commOpsGetAddingGemm(void);

// A second, optional GEMM, for a and b of ACL_INT8 and c of int32, with no bias. b has no gaps, and
// k and n are above 1. It must be exact. Without one, kernels ask the first for float32 products.
ACL_FUNC_VISIBILITY void commOpsSetInt8Gemm(CommOpsGemm gemm);
ACL_FUNC_VISIBILITY CommOpsGemm commOpsGetInt8Gemm(void);

typedef struct {
  int32_t (*intMm)(void* out, void* a, void* b);
  // The C++ function behind it, for a torch whose C interface lacks intMm. It throws.
  void* (*intMmOperator)(void* a, void* b, void* out);
  int32_t int8, int32;
} CommOpsTorchInt8Functions;

// After commOpsUseTorchGemm, and not while a kernel is running. Null leaves no int8 GEMM.
ACL_FUNC_VISIBILITY void commOpsUseTorchInt8Gemm(const CommOpsTorchInt8Functions* functions);

#ifdef __cplusplus
}
#endif
