// torch_npu's devices, streams and guards, for CPU tensors. A process has one device. All streams
// are one, on which work is done when it is submitted.
#pragma once

// torch_npu's headers bring all of ATen, and sources rely on that.
#ifdef AT_PER_OPERATOR_HEADERS
#include <ATen/core/Tensor.h>
#else
#include <ATen/ATen.h>
#endif
#include <c10/core/DeviceGuard.h>
#include <c10/core/Stream.h>

#include <optional>

#include "acl/acl.h"
#include "comm_ops_torch/bridge.h"

#define TORCH_NPU_API
#define C10_NPU_API
#define PTA_ERROR(code) " (" #code ")"
#define OPS_ERROR(code) " (" #code ")"
#define NPU_CHECK_ERROR(call, ...)                                          \
  do {                                                                      \
    const int comm_ops_status = (call);                                     \
    TORCH_CHECK(comm_ops_status == 0, #call " returned ", comm_ops_status); \
  } while (false)

namespace at_npu::key {
inline constexpr c10::DeviceType NativeDeviceType = c10::DeviceType::CPU;
}

namespace torch_npu::utils {

inline c10::DeviceType get_npu_device_type() { return c10::DeviceType::CPU; }
inline bool is_npu(const at::Device& device) { return device.is_cpu(); }
inline bool is_npu(const at::Tensor& tensor) { return is_npu(tensor.device()); }
inline bool is_npu(const at::TensorOptions& options) { return is_npu(options.device()); }
template <class Placed>
void torch_check_npu(const Placed& placed) {
  TORCH_CHECK(is_npu(placed), "the simulator takes CPU tensors in place of NPU tensors");
}

}  // namespace torch_npu::utils

namespace c10_npu {

inline c10::DeviceIndex device_count() noexcept { return 1; }
inline c10::DeviceIndex current_device() { return 0; }
// A CPU tensor's device has the index -1.
inline void set_device(c10::DeviceIndex index) {
  TORCH_CHECK(index <= 0, "a simulated process has only device 0, not ", int{index});
}
inline aclError GetDevice(int32_t* index) {
  *index = current_device();
  return ACL_SUCCESS;
}
inline aclError SetDevice(c10::DeviceIndex index) {
  set_device(index);
  return ACL_SUCCESS;
}
inline void device_synchronize() { comm_ops::torch_bridge::synchronize(); }
inline bool npuSynchronizeDevice(bool = true) {
  device_synchronize();
  return true;
}

class NPUStream {
 public:
  NPUStream() = default;
  explicit NPUStream(c10::Stream) {}

  aclrtStream stream(bool = true) const { return comm_ops::torch_bridge::immediate_stream(); }
  operator aclrtStream() const { return stream(); }
  c10::Stream unwrap() const { return c10::Stream(c10::Stream::DEFAULT, device()); }
  operator c10::Stream() const { return unwrap(); }
  c10::DeviceType device_type() const { return c10::DeviceType::CPU; }
  c10::DeviceIndex device_index() const { return current_device(); }
  c10::Device device() const { return device_type(); }
  c10::StreamId id() const { return unwrap().id(); }
  bool query() const { return true; }
  void synchronize() const { device_synchronize(); }
  bool operator==(const NPUStream&) const noexcept { return true; }
  bool operator!=(const NPUStream&) const noexcept { return false; }
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex = -1) { return {}; }
inline NPUStream getDefaultNPUStream(c10::DeviceIndex = -1) { return {}; }
inline NPUStream getNPUStreamFromPool(c10::DeviceIndex = -1) { return {}; }
inline NPUStream getStreamFromPool(bool, c10::DeviceIndex = -1) { return {}; }
inline aclrtStream getCurrentNPUStreamNoWait(c10::DeviceIndex = -1) { return NPUStream(); }
inline void setCurrentNPUStream(NPUStream) {}

struct NPUGuard {
  explicit NPUGuard(c10::DeviceIndex index) { set_index(index); }
  explicit NPUGuard(c10::Device device) { set_device(device); }

  void set_index(c10::DeviceIndex index) { c10_npu::set_device(index); }
  void set_device(c10::Device device) { torch_npu::utils::torch_check_npu(device); }
  void reset_device(c10::Device device) { set_device(device); }
  c10::Device original_device() const { return c10::DeviceType::CPU; }
  c10::Device current_device() const { return c10::DeviceType::CPU; }
};

struct OptionalNPUGuard : NPUGuard {
  OptionalNPUGuard() : NPUGuard(0) {}
  explicit OptionalNPUGuard(std::optional<c10::DeviceIndex> index) : NPUGuard(index.value_or(0)) {}
  explicit OptionalNPUGuard(std::optional<c10::Device> device)
      : NPUGuard(device.value_or(c10::DeviceType::CPU)) {}
};

struct NPUStreamGuard {
  explicit NPUStreamGuard(c10::Stream) {}
  NPUStream original_stream() const { return {}; }
  NPUStream current_stream() const { return {}; }
};

namespace NPUCachingAllocator {
// No kernel outlives the call that launched it.
inline void recordStream(const c10::DataPtr&, NPUStream) {}
}  // namespace NPUCachingAllocator

}  // namespace c10_npu
