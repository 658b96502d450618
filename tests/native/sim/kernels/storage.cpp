// Tensor lists, and the element types that are only stored.
#include "bench.h"

// A kernel's own `min` must win over the built-in one.
template <class A, class B>
constexpr A min(A, B) {
  return 42;
}
static_assert(min(1, 2u) == 42 && max(1, 2L) == 2);

// Copies the 64 elements from 128 on to element 64 of the output, and 32 bytes more after them.
template <class T>
void move_elements(GM_ADDR x, GM_ADDR out) {
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 128);
  LocalTensor<T> tile = buffer.Get<T>();
  DataCopy(tile, global<T>(x)[128], 64);
  DataCopyPad(tile[64], global<T>(x)[192], DataCopyExtParams{1, 32, 0, 0, 0}, {false, 0, 0, 0});
  sync<HardEvent::MTE2_MTE3>();
  DataCopy(global<T>(out)[64], tile, 64 + 32 * tile.GetSize() / 128);
}

KERNEL(move_int4) { move_elements<int4b_t>(x, out); }
KERNEL(move_float8_e4m3fn) { move_elements<fp8_e4m3fn_t>(x, out); }
KERNEL(move_float8_e5m2) { move_elements<fp8_e5m2_t>(x, out); }
KERNEL(move_float8_e8m0) { move_elements<fp8_e8m0_t>(x, out); }
KERNEL(move_hifloat8) { move_elements<hifloat8_t>(x, out); }

KERNEL(halve_int4_in_reverse) {
  for (int i = 0; i < 16; ++i) {
    global<int4b_t>(out).SetValue(15 - i, global<int4b_t>(x).GetValue(i) / 2);
  }
}

// `x` is a list whose addresses are still byte offsets into `y`. Writes the number of tensors, and
// for each its first element and, if it has a shape, its index and sizes.
KERNEL(walk_list) {
  const auto* words = reinterpret_cast<uint64_t*>(x);
  const uint64_t first = words[0] / 8, count = first + ListTensorDesc(x).GetSize();
  for (uint64_t i = 0; i < count; ++i) {
    reinterpret_cast<uint64_t*>(workspace)[i] = words[i] + (i < first ? 0 : uint64_t(y));
  }
  ListTensorDesc list(workspace);
  int written = 0;
  const auto write = [&](int32_t value) { global<int32_t>(out).SetValue(written++, value); };
  write(list.GetSize());
  for (uint32_t i = 0; i < list.GetSize() + (variant == 2); ++i) {
    write(*list.GetDataPtr<int32_t>(i));  // <asks for a tensor>
    if (variant != 1) continue;
    uint64_t sizes[2];
    TensorDesc<int32_t> tensor;
    tensor.SetShapeAddr(sizes);
    list.GetDesc(tensor, i);  // <asks for a shape>
    write(tensor.GetIndex());
    for (uint32_t axis = 0; axis < tensor.GetDim(); ++axis) write(tensor.GetShape(axis));
    write(tensor.GetDataObj().GetValue(1));
  }
}

// `x` is a list of one tensor with one dimension, in 32 bytes.
KERNEL(misdescribed_list) {
  ListTensorDesc list(x, 32, variant == 1 ? 2 : 1);
  uint64_t sizes[2] = {};
  TensorDesc<int32_t> tensor;
  tensor.SetShapeAddr(sizes);
  list.GetDesc(tensor, 0);
  global<int32_t>(out).SetValue(0, tensor.GetShape(0) + tensor.GetShape(variant == 2));
}
