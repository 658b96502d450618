// torch_npu's ways to make a tensor. A CPU tensor has no private format, such as FRACTAL_NZ.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <vector>

#include "comm_ops_torch/device.h"

namespace at_npu::native {

using at::from_blob;

inline void require_plain_format(int64_t format) {
  TORCH_CHECK(format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
                  format == ACL_FORMAT_NCDHW || format == ACL_FORMAT_NCL,
              "the simulator runs on CPU tensors, which cannot have the aclFormat ", format);
}

inline int64_t get_npu_format(const at::Tensor&) { return ACL_FORMAT_ND; }

inline std::vector<int64_t> get_npu_storage_sizes(const at::Tensor& tensor) {
  return tensor.sizes().vec();
}

inline at::Tensor npu_format_cast(const at::Tensor& tensor, int64_t format) {
  require_plain_format(format);
  return tensor;
}

inline at::Tensor empty_with_format(c10::IntArrayRef sizes, const c10::TensorOptions& options,
                                    int64_t format, bool = false) {
  require_plain_format(format);
  return at::empty(sizes, options);
}

inline at::Tensor allocate_workspace(uint64_t bytes, aclrtStream) {
  return at::empty({static_cast<int64_t>(bytes)}, at::kByte);
}

class OpPreparation {
 public:
  static at::Tensor apply_tensor(const at::Tensor& like) {
    return at::empty(like.sizes(), like.options());
  }
  static at::Tensor apply_tensor(const at::Tensor& like, c10::IntArrayRef sizes) {
    return at::empty(sizes, like.options());
  }
  static at::Tensor apply_tensor(const at::Tensor& like, const c10::TensorOptions& options) {
    return at::empty(like.sizes(), options);
  }
  static at::Tensor apply_tensor(c10::IntArrayRef sizes, const c10::TensorOptions& options,
                                 const at::Tensor&) {
    return at::empty(sizes, options);
  }
  static at::Tensor apply_tensor_without_format(const at::Tensor& like) {
    return apply_tensor(like);
  }
  static at::Tensor apply_tensor_without_format(const at::Tensor& like, c10::IntArrayRef sizes) {
    return apply_tensor(like, sizes);
  }
  static at::Tensor apply_tensor_without_format(c10::IntArrayRef sizes,
                                                const c10::TensorOptions& options) {
    return at::empty(sizes, options);
  }
  static at::Tensor apply_tensor_with_format(c10::IntArrayRef sizes,
                                             const c10::TensorOptions& options, int64_t format,
                                             bool = false) {
    return empty_with_format(sizes, options, format);
  }
  static at::Tensor unsafe_empty_workspace(uint64_t bytes) {
    return allocate_workspace(bytes, nullptr);
  }
  static at::Tensor copy_tensor_host_to_device(const at::Tensor& tensor) { return tensor.clone(); }
  static int64_t get_tensor_npu_format(const at::Tensor& tensor) { return get_npu_format(tensor); }
};

}  // namespace at_npu::native
