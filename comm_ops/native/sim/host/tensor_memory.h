// How tensors lie in memory for a kernel.
#pragma once

#include "comm_ops/tensor.h"
#include "core/launch.h"

namespace comm_ops::host {

// Bytes from the view's first element to the end of its last.
uint64_t Extent(const Tensor& tensor);

// Bytes from the view's end to the next whole block of its storage. 0 if the storage goes on.
uint64_t PaddingAfter(const Tensor& tensor);

// Copies between a view and a contiguous form of it.
void GatherView(const Tensor& view, void* dense);
void ScatterView(const Tensor& view, void* dense);

// What a kernel gets for a list, and reads with ListTensorDesc. `buffers` hold the `tensors`.
std::vector<uint64_t> ListDescriptor(const std::vector<Tensor>& tensors,
                                     const std::vector<sim::GlobalBuffer>& buffers);

}  // namespace comm_ops::host
