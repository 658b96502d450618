// What bridge.cpp gives the library that it is linked into.
#pragma once

namespace at {
class Tensor;
}

#pragma GCC visibility push(hidden)
namespace comm_ops::torch_bridge {

// Its work is done when it is submitted, because CPU tensors are read and freed at once.
void* immediate_stream();

// Waits for the device, and throws a c10::Error if a kernel has failed.
void synchronize();

// Lets kernels reach the tensor until the operator returns.
void describe(const char* name, const at::Tensor& tensor);

// On a card `.to(device)` copies host memory. Here it returns the same tensor.
template <class Tensor>
Tensor reachable(Tensor tensor) {
  describe("a tensor from from_blob()", tensor);
  return tensor;
}

}  // namespace comm_ops::torch_bridge
#pragma GCC visibility pop
