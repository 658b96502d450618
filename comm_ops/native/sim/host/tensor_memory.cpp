#include "host/tensor_memory.h"

#include <cstring>

namespace comm_ops::host {
namespace {

// Indices count elements. An int4 with an even index is the low half of its byte.
void CopyElement(const void* from, int64_t from_index, void* to, int64_t to_index, int64_t bits) {
  const auto* source = static_cast<const uint8_t*>(from);
  auto* target = static_cast<uint8_t*>(to);
  if (bits >= 8) {
    std::memcpy(target + to_index * (bits / 8), source + from_index * (bits / 8), bits / 8);
    return;
  }
  const int value = (source[from_index >> 1] >> (from_index & 1) * 4) & 0xf;
  const int shift = (to_index & 1) * 4;
  target[to_index >> 1] = (target[to_index >> 1] & ~(0xf << shift)) | value << shift;
}

// Calls `visit` with each element's distance from the view's first, in row-major order.
template <typename Visit>
void ForEachElement(const Tensor& view, Visit&& visit, size_t axis = 0, int64_t at = 0) {
  if (axis == view.shape.size()) return visit(at);
  for (int64_t i = 0; i < view.shape[axis]; ++i) {
    ForEachElement(view, visit, axis + 1, at + i * view.strides[axis]);
  }
}

}  // namespace

uint64_t Extent(const Tensor& tensor) {
  if (tensor.elements() == 0) return 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return tensor.bytes_of(last + 1);
}

uint64_t PaddingAfter(const Tensor& tensor) {
  constexpr uint64_t kBlockBytes = 32;
  int64_t stored = 1;
  for (const int64_t size : tensor.storage_shape) stored *= size;
  const uint64_t end = tensor.bytes_of(tensor.offset) + Extent(tensor);
  return tensor.elements() == 0 || end < tensor.bytes_of(stored) ? 0 : -end % kBlockBytes;
}

void GatherView(const Tensor& view, void* dense) {
  const int64_t bits = element_bits(view.dtype);
  const void* const data = view.data();
  int64_t next = 0;
  ForEachElement(view, [&](int64_t at) { CopyElement(data, at, dense, next++, bits); });
}

void ScatterView(const Tensor& view, void* dense) {
  const int64_t bits = element_bits(view.dtype);
  void* const data = view.data();
  int64_t next = 0;
  ForEachElement(view, [&](int64_t at) { CopyElement(dense, next++, data, at, bits); });
}

// The words are the byte offset of the addresses, a record for each tensor, and the addresses. A
// record is the number of axes, with the tensor's index in the high half, and then the sizes. The
// first record has the length of the list in place of its index.
std::vector<uint64_t> ListDescriptor(const std::vector<Tensor>& tensors,
                                     const std::vector<sim::GlobalBuffer>& buffers) {
  constexpr uint64_t kNoShapes = 0xffffffff;
  const uint64_t count = tensors.size(), axes = tensors.front().shape.size();
  const auto is_alike = [&](const Tensor& tensor) { return tensor.shape.size() == axes; };
  std::vector<uint64_t> words = {0};
  if (axes != 0 && std::all_of(tensors.begin(), tensors.end(), is_alike)) {
    for (uint64_t i = 0; i < count; ++i) {
      words.push_back(axes | (i == 0 ? count : i) << 32);
      words.insert(words.end(), tensors[i].shape.begin(), tensors[i].shape.end());
    }
  } else {
    // Records must be of one length, so these tensors go without their shapes.
    words.insert(words.end(), {count << 32, kNoShapes});
  }
  words[0] = words.size() * sizeof(uint64_t);
  for (const auto& buffer : buffers) words.push_back(reinterpret_cast<uint64_t>(buffer.data));
  return words;
}

}  // namespace comm_ops::host
